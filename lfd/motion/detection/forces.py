"""Ask about channels that look like a force sensor's, though their names do not say so."""

import numpy as np

from lfd.errors import LfdError, Option
from lfd.motion.channel_names import find_positions, is_gripper, is_joint
from lfd.motion.detection.samples import Samples
from lfd.motion.noise import sensor_noise

_WIDER = 10.0  # times the position's range, so that a limit for all channels binds on them alone
_NOISY = 2e-3  # of their range; encoders and trackers are steadier
_NOISIER = 100.0  # times the position's noise


def doubt_forces(samples: Samples, free: list[int]) -> dict[int, LfdError]:
    """The question about three or more wide, noisy channels beside a named position.

    Learned as positions, forces slow a motion under limits and do not turn with frames. Taken for
    forces, positions would lose their limits. So neither is assumed.
    """
    if len(free) < 5 or not (positions := find_positions(samples.names, free)):
        return {}
    span, names = samples.high - samples.low, samples.names
    position = min(positions, key=lambda columns: span[columns].max())
    wide = [c for c in free if span[c] > _WIDER * span[position].max() > 0]
    wide = [c for c in wide if not (is_joint(names[c]) or is_gripper(names[c], two_state=False))]
    if len(wide) < 3:
        return {}
    noise = sensor_noise(samples.times, samples.positions)
    least = np.maximum(_NOISY * span, _NOISIER * noise[position].max())
    if len(noisy := [column for column in wide if noise[column] > least[column]]) < 3:
        return {}
    group = " ".join(names[column] for column in noisy)
    doubt = LfdError(
        f"{group} are far wider and noisier than the position, as forces are. If they are forces "
        "or torques, declare them with ",
        Option("kinds", {group: "force"}),
        "; if the robot is to follow them, as 'plain'.",
    )
    return dict.fromkeys(noisy, doubt)
