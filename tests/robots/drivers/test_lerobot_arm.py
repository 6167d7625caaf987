import numpy as np
import pytest

from lfd import LfdError
from lfd.robots import StoppedError, check_driver, opened, record, replay
from tests.robots.drivers.servos import GOAL, MOTORS, TORQUE
from tests.robots.fakes import reach

TICK = 2 * np.pi / 4095


def test_ticks_become_radians_and_the_calibration_becomes_the_limits(lerobot):
    lerobot.arm.ticks[:] = [2548, 2048, 2048, 2048, 2047.5, 2350]
    for n, tick in enumerate(lerobot.arm.ticks, 1):
        lerobot.arm.put(n, GOAL, tick)

    with opened(lerobot.name) as arm:
        assert (arm.joints, arm.grippers) == (MOTORS, ["gripper"])
        assert arm.read() == pytest.approx([500 * TICK, 0, 0, 0, 0, 0.25], abs=1e-3)
        assert [*arm.limits.upper.values()] == pytest.approx([1000 * TICK] * 4 + [np.pi, 1])
        assert len(check_driver(arm, move=True, confirm=False)) == 4


def test_names_signs_and_ranges_are_mapped_to_a_description(lerobot, tmp_path):
    limits = dict.fromkeys(["Rotation", *MOTORS[1:5]], (-1.0, 1.0)) | {"Jaw": (-0.2, 1.8)}
    joint = '<joint name="{}" type="revolute"><limit lower="{}" upper="{}" velocity="1"/></joint>'
    urdf = tmp_path / "arm.urdf"
    urdf.write_text(f"<robot>{''.join(joint.format(k, *v) for k, v in limits.items())}</robot>")
    name = f"{lerobot.name},description={urdf},names.shoulder_pan=Rotation"

    with pytest.raises(LfdError, match=r"names\.gripper=JOINT"), opened(name):
        pass
    with opened(f"{name},names.gripper=Jaw,signs.shoulder_pan=-1,offsets.shoulder_pan=0.6") as arm:
        assert arm.read()[[0, 5]] == pytest.approx([0.6, 1.8])
        assert arm.limits.lower["Rotation"] == pytest.approx(0.6 - 1000 * TICK)
        assert (arm.limits.upper["Rotation"], arm.limits.velocity["Rotation"]) == (1.0, 1.0)
        arm.send(np.array([0.6 - 100.5 * TICK, 0, 0, 0, 0, 0.801]), np.zeros(6))
        arm.read()

    assert [lerobot.arm.get(n, GOAL) for n in (1, 6)] == [2148, 2700]


def test_the_arm_joins_its_leader_slowly_and_a_take_replays_its_commands(lerobot):
    lerobot.leader.ticks[[0, 5]] = 2048 + 0.3 / TICK, 2000
    lerobot.arm.blocked[6] = (2700, 3400)  # something is in the gripper

    with opened(lerobot.with_leader) as arm:
        began = lerobot.clock.monotonic()
        take = record(arm, duration=0.5)
        assert lerobot.clock.monotonic() - began > 0.5 + 0.3 / 0.6 - 0.05
    lerobot.arm.put(6, GOAL, 3400)
    lerobot.clock.sleep(0.3)
    with opened(lerobot.name) as arm:
        replay(take, arm, confirm=False)

    assert take.channels == (*MOTORS, *(f"sent_{name}" for name in MOTORS))
    assert take.position[-1, [0, 5, 6, 11]] == pytest.approx([0.3, 0.5, 0.3, 0.0], abs=0.005)
    assert lerobot.arm.get(6, GOAL) == 2000


def test_a_blocked_joint_stops_the_motion_and_is_not_left_pushing(lerobot):
    lerobot.arm.blocked[1] = (0, 2100)

    with opened(lerobot.name) as arm, pytest.raises(StoppedError, match="stopped following"):
        replay(reach(0.0, 0.8, 1.5, ["shoulder_pan"]), arm, confirm=False)

    lerobot.clock.sleep(0.1)
    assert lerobot.arm.get(1, GOAL) <= 2100 + 0.05 / TICK


def test_the_arm_does_not_drop_when_the_program_ends_and_a_limp_one_is_never_sent(lerobot):
    with opened(lerobot.name):
        pass
    assert all(memory[TORQUE] for memory in lerobot.arm.memory.values())

    with opened(f"{lerobot.name},limp=true") as arm:
        assert not any(memory[TORQUE] for memory in lerobot.arm.memory.values())
        with pytest.raises(LfdError, match="without limp=true"):
            replay(reach(0.0, 0.1, 0.5, ["shoulder_pan"]), arm, confirm=False)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("id=arm", "id=other", "lerobot-calibrate --robot.type=so10._follower"),
        ("port=", "prot=", "prot"),
        ("port=", "port=/missing", "Could not connect on port"),
        ("so101_follower", "so101_folower", "Did you mean 'so101_follower'"),
    ],
)
def test_a_mistake_in_the_name_is_explained(lerobot, right, wrong, message):
    with pytest.raises(LfdError, match=message), opened(lerobot.name.replace(right, wrong)):
        pass
