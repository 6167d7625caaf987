"""The library's remedies name Python arguments. Here they become options, or keys of a config."""

import re

_READING = "channels|names|time|rate|topic|scale|kinds"
# A value counts only after "e.g." or as a mapping; elsewhere "time=2" is the user's own text.
_ARGUMENT = (
    rf"(?<=[\s(])(?P<name>{_READING}|tool)="
    r"(?:(?P<mapping>\{.*?\})|(?=[.,]?(?:\s|$)))"
    rf"|(?<=e\.g\. )(?P<example>{_READING})="
)
_LIMITS = (
    r"(?P<file>Limits\.from_file\(\.\.\.\) & )?(?:limits=)?Limits\((?P<values>[^()]*)\)"
    r"(?:, or add it to others with &)?"
)
_CALLS = {
    "load_demos(names=...) or trajectory.rename({...})": ("lfd fit --names", "demos.names"),
    "fit(demos, frames=...)": ("lfd fit --frames", "model.frames"),
    "reproduce(..., limits=)": ("lfd reproduce --limits", "limits"),
    ", or pass it through slow_down(trajectory, limits)": ("", ""),
    " or confirm=False": ("", ""),
}


def respelled(message: object, *, as_keys: bool) -> str:
    """The message with its remedies as options or, for a run of a config, as its keys."""
    text = str(message)
    for call, spellings in _CALLS.items():
        text = text.replace(call, spellings[as_keys])
    text = re.sub(_LIMITS, _limits_key if as_keys else _limits_option, text)
    return re.sub(_ARGUMENT, _key if as_keys else _option, text)


def _option(found: re.Match[str]) -> str:
    if found["example"]:
        return f"--{found['example']} "
    return f"--{found['name']}" + (f' "{found["mapping"]}"' if found["mapping"] else "")


def _key(found: re.Match[str]) -> str:
    if found["example"] or found["mapping"]:
        return f"{found['example'] or found['name']}: {found['mapping'] or ''}"
    return f"the key {found['name']}"


def _limits_option(found: re.Match[str]) -> str:
    values = found["values"].replace(" ", "").replace("...", "VALUE")
    values = re.sub(r"=\{'([^']+)':(\w+)\}", r".\1=\2", values)
    return f"--limits {'FILE ' if found['file'] else ''}{values}"


def _limits_key(found: re.Match[str]) -> str:
    files = "files: ..., " if found["file"] else ""
    return f"limits: {{{files}{found['values'].replace('=', ': ')}}}"
