from types import SimpleNamespace

import numpy as np
import pytest

import lfd
from lfd import LfdError, LfdWarning
from lfd.robots import check_driver, opened, replay
from lfd.robots.drivers.franka import _limit_table
from tests.robots.drivers.targets import wait_until
from tests.robots.fakes import reach

pytestmark = pytest.mark.filterwarnings("ignore::lfd.LfdWarning")


def test_a_recorded_width_is_grasped_with_force_only_where_an_object_is(franka):
    with opened(f"{franka.name},force=30") as arm:
        hold = arm.read()

        def send_width(width):
            arm.send(np.append(hold[:7], width), np.zeros(8))
            arm.stop()

        send_width(0.06)
        wait_until(lambda: abs(arm.read()[7] - 0.056) < 1e-3)
        assert franka("last_hand_goal")[2] != 30
        franka("put_block")
        send_width(0.04)
        wait_until(lambda: franka("last_hand_goal")[2] == 30)
        assert arm.read()[7] == pytest.approx(0.04, abs=0.002)

        arm.toggle_gripper()
        wait_until(lambda: arm.read()[7] > 0.075)


def test_an_arm_whose_set_points_cease_brakes_by_itself(franka):
    with opened(franka.name) as arm:
        arm.send(arm.read(), np.eye(8)[0] * 0.3)
        until = arm.clock.monotonic() + 0.6
        wait_until(lambda: arm.read() is not None and arm.clock.monotonic() > until)

        assert 0.005 < arm.read()[0] < 0.05


def test_a_pressed_user_stop_allows_recording_and_refuses_motion(franka):
    franka("press_user_stop")

    with opened(franka.name) as arm:
        assert len(lfd.robots.record(arm, duration=0.1)) > 1
        with pytest.raises(LfdError, match="user stop is pressed"):
            check_driver(arm)


def test_a_bare_name_needs_no_hand_and_warns_of_the_kernel(remotes):
    target = remotes("franka", "--no-hand")

    with pytest.warns(LfdWarning, match="no real-time kernel"), opened(target.name) as arm:
        replay(reach(0.0, 0.05, 0.5, ["joint1"]), arm, confirm=False)

    assert arm.joints == tuple(f"joint{n}" for n in range(1, 8))
    assert target("position")[0] == pytest.approx(0.05, abs=0.005)
    with pytest.raises(LfdError, match="No hand answers"), opened(f"{target.name},hand=true"):
        pass


@pytest.mark.parametrize(
    ("model", "joint6", "velocity", "acceleration"),
    [
        ("panda", [-0.0175, 3.7525], 2.61, 20.0),
        ("fr3", [0.54092, 4.5205], 4.18, 10.0),
        (None, [0.54092, 3.7525], 2.61, 10.0),
    ],
)
def test_limits_are_the_models_or_else_safe_on_both(model, joint6, velocity, acceleration):
    generous = SimpleNamespace(get=lambda: np.full(7, 99.0))
    robot = SimpleNamespace(joint_velocity_limit=generous, joint_acceleration_limit=generous)

    table = _limit_table(robot, model)

    assert [table["lower"][5], table["upper"][5]] == joint6
    assert (table["velocity"][5], table["acceleration"][5]) == (velocity, acceleration)
