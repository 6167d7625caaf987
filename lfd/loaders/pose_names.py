"""Names for poses whose parts a file spells out, so that a quaternion's order is never in doubt."""

import re
from dataclasses import replace

from lfd.loaders.signals import Recording

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_PART = re.compile(
    r"(?P<owner>.*[./]|)(?P<part>(?P<place>position|translation|pos)|orientation|rotation|quaternion"
    r"|quat|ori|rot)[./](?P<axis>[xyzw])",
    re.IGNORECASE,
)


def name_poses(recording: Recording) -> Recording:
    """``position/x`` and ``orientation/x`` become ``x`` and ``qx``, prefixed among several."""
    groups: dict[tuple[str, str], dict[str, re.Match[str]]] = {}
    for path, signal in recording.signals.items():
        if not signal.names and len(signal.shape) == 1 and (match := _PART.fullmatch(path[-500:])):
            groups.setdefault((match["owner"], match["part"]), {})[path] = match
    if not (orientations := [key for key, group in groups.items() if len(group) == 4]):
        return recording
    owners = [owner for owner, _ in orientations]
    signals = dict(recording.signals)
    for (owner, part), group in groups.items():
        if owner not in owners or not (len(group) == 4 or next(iter(group.values()))["place"]):
            continue
        prefix = owner if len(orientations) > 1 else ""
        prefix += f"{part}/" if owners.count(owner) > 1 else ""
        for path, match in group.items():
            name = prefix + ("" if match["place"] else "q") + match["axis"].lower()
            signals[path] = replace(signals[path], names=(name,))
    return replace(recording, signals=signals)
