from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import (
    Box,
    Carried,
    Cylinder,
    InfeasibleError,
    LfdError,
    Limits,
    Sphere,
    Trajectory,
    ViaPoint,
)
from lfd.kinematics.arm import Arm
from lfd.reproduction.arm_moves import find_clear_path, obstacle_on
from lfd.robots import Kinematics
from tests.kinematics.arms import POSE, UR_START, Judge, strokes, ur5, urdf

METHODS = ["promp", "gmr", "gp", "dmp"]
PICK = np.array([-0.6, -1.3, 1.9, -2.17, -1.57, 0])
PLACE = np.array([0.9, -1.3, 1.9, -2.17, -1.57, 0])
POLE = Cylinder([0.38, 0.1, 0], 0.02, 4.0)


@cache
def judge():
    return Judge(urdf("ur5_robot"), ur5().joints)


@cache
def demos():
    """Reach, grasp, carry, release, withdraw."""
    rng, found = np.random.default_rng(0), []
    for _ in range(4):
        over, end = UR_START + rng.normal(0, 0.04, (2, 6))
        keys = [UR_START, PICK, PICK, over, PLACE, PLACE, end + np.eye(6)[0]]
        arm = strokes(np.array(keys), ur5().joints, 6.0, 50)
        closed = (arm.time > 1.5) & (arm.time < 4.5)
        position = np.column_stack([arm.position, ~closed])
        found.append(Trajectory(arm.time, position, [*arm.channels, "gripper"]))
    return found


@cache
def skill(method="promp"):
    return lfd.fit(demos(), method)


@cache
def sweep():
    return lfd.fit([strokes(np.array([PICK, PLACE]), ur5().joints)])


def joints(motion):
    return motion.select(ur5().joints).position


def at_switch(motion, which=0):
    return joints(motion)[np.flatnonzero(np.diff(motion.select("gripper").position[:, 0]))[which]]


def angle(a, b):
    return (Rotation.from_quat(a) * Rotation.from_quat(b).inv()).magnitude()


def tool_path(motion):
    return np.array([judge().pose(posture)[:3] for posture in joints(motion)])


@pytest.mark.parametrize("method", METHODS)
def test_a_tool_goal_is_met_past_an_obstacle_and_the_grasp_stays(method):
    goal = judge().pose(UR_START + np.array([1.2, 0.1, 0, 0.1, 0.2, 0]))
    post = Sphere(judge().pose(UR_START)[:3] + np.array([0, 0.22, 0.1]), 0.06)
    asked = {"goal": dict(zip(POSE, goal, strict=True)), "robot": ur5()}
    assert judge().hits(joints(lfd.reproduce(skill(method), **asked))[::5], [post])

    motion = lfd.reproduce(skill(method), obstacles=post, **asked)

    reached = judge().pose(joints(motion)[-1])
    assert reached[:3] == pytest.approx(goal[:3], abs=1e-5)
    assert angle(reached[3:], goal[3:]) < 1e-5
    assert not judge().hits(joints(motion)[::4], [post])
    assert judge().pose(at_switch(motion))[:3] == pytest.approx(judge().pose(PICK)[:3], abs=0.005)


@pytest.mark.parametrize("goal", [{"z": 0.5}, {"x": 0.3, "y": 0.5}])
def test_what_a_goal_leaves_out_stays_and_so_does_the_posture(goal):
    end = joints(lfd.reproduce(sweep(), goal=goal, robot=urdf("ur5_robot")))[-1]

    wanted = dict(zip(POSE, judge().pose(PLACE), strict=True)) | goal
    assert judge().pose(end)[:3] == pytest.approx([*wanted.values()][:3], abs=2e-4)
    assert angle(judge().pose(end)[3:], [*wanted.values()][3:]) < 1e-3
    assert np.abs(end - PLACE).max() < 0.8


def test_via_points_name_the_tool_by_keypoint_by_nearness_and_with_a_velocity():
    pick = judge().pose(PICK)
    via = [
        ViaPoint(at="grasp", position={"x": pick[0] + 0.05}),
        ViaPoint(time=3.0, position={"z": 0.5}, velocity={"y": 0.3}),
    ]
    near = judge().pose((PICK + PLACE) / 2)[:3] + np.array([0, 0, 0.04])

    motion = lfd.reproduce(skill(), via, robot=ur5())
    other = lfd.reproduce(
        sweep(), ViaPoint(position=dict(zip("xyz", near, strict=True))), robot=ur5()
    )

    assert judge().pose(at_switch(motion))[:3] == pytest.approx(
        pick[:3] + 0.05 * np.eye(3)[0], abs=0.003
    )
    assert tool_path(motion)[300, 2] == pytest.approx(0.5, abs=1e-4)
    assert np.gradient(tool_path(motion)[:, 1], 0.01)[300] == pytest.approx(0.3, abs=0.01)
    assert np.linalg.norm(tool_path(other) - near, axis=1).min() < 0.003


def test_samples_meet_a_height_exactly_and_vary_otherwise():
    motions = lfd.sample(skill(), 6, goal={"z": 0.5}, robot=ur5(), rng=0)

    ends = np.array([judge().pose(joints(motion)[-1])[:3] for motion in motions])
    assert ends[:, 2] == pytest.approx(0.5, abs=1e-5)
    assert np.ptp(ends[:, :2], axis=0).max() > 0.005


@pytest.mark.parametrize(
    "wall",
    [
        Box([0.35, 0.195, -0.1], [0.9, 0.205, 0.3]),
        Box([0.45, 0.15, 0], [0.7, 0.25, 0.25], rotation=[0, 0.2, 0.5]),
        Cylinder([0.55, 0.2, 0.1], 0.04, 0.4),
        POLE,
    ],
)
def test_the_arm_passes_what_stands_straight_in_its_way(wall):
    motion = lfd.reproduce(sweep(), obstacles=wall, robot=ur5())

    assert judge().hits(np.linspace(PICK, PLACE, 30), [wall])
    assert not judge().hits(joints(motion)[::2], [wall])
    assert tool_path(motion)[:, 2].min() > judge().pose(PICK)[2] - 0.01


def test_a_carried_object_counts_only_while_it_is_held():
    cup = Sphere([0, 0, 0.15], 0.04)
    between = judge().pose((UR_START + PLACE) / 2)[:3] - np.array([0, 0, 0.17])
    before = judge().pose((UR_START + PICK) / 2)[:3] - np.array([0, 0.03, 0.17])
    posts = [Sphere(between, 0.03), Sphere(before, 0.001)]
    plain = lfd.reproduce(skill(), obstacles=posts, robot=ur5())

    motion = lfd.reproduce(skill(), obstacles=[*posts, Carried(cup)], robot=ur5())

    held = motion.select("gripper").position[:, 0] == 0
    assert judge().hits(joints(plain)[held][::4], posts, carried=cup)
    assert not judge().hits(joints(motion)[held][::2], posts, carried=cup)
    assert np.abs(joints(motion)[:100] - joints(plain)[:100]).max() < 0.02


def test_the_arm_detours_round_itself():
    keys = np.array([[0, -1.7, 2.45, -3.0, -1.57, 0], [0, -1.7, 2.45, 1.5, -1.57, 0]])
    taught, folded = (
        lfd.fit([strokes(keys - np.eye(6)[2], ur5().joints)]),
        keys + 0.2 * np.eye(6)[2],
    )
    assert judge().hits(joints(lfd.reproduce(taught, start=folded[0], goal=folded[1]))[::8])

    motion = lfd.reproduce(taught, start=folded[0], goal=folded[1], robot=ur5())

    assert not judge().hits(joints(motion)[::2])


def test_without_obstacles_no_link_goes_lower_than_shown():
    goal = judge().pose(PLACE)[:3] + np.array([-0.2, -0.1, 0])

    motion = lfd.reproduce(sweep(), goal=dict(zip("xyz", goal, strict=True)), robot=ur5())

    assert tool_path(motion)[:, 2].min() > goal[2] - 0.005


def test_two_arms_in_one_description_keep_clear_of_each_other(tmp_path):
    def arm(side, y):
        rod = '<geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/>'
        return f"""<body name="{side}" pos="0 {y} 0"><joint name="{side}_yaw"/>
          <joint name="{side}_pitch" axis="0 1 0"/>{rod}
          <body name="{side}_fore" pos=".3 0 0"><joint name="{side}_elbow"/>
          {rod}<site name="{side}_tip" pos=".3 0 0"/>
          </body></body>"""

    path = tmp_path / "pair.xml"
    path.write_text(f"<mujoco><worldbody>{arm('l', 0.2)}{arm('r', -0.2)}</worldbody></mujoco>")
    names = [f"{side}_{joint}" for side in "lr" for joint in ("yaw", "pitch", "elbow")]
    taught = lfd.fit([strokes(np.outer([0.6, 0.1, 0.6], [1, 0, -1, -1, 0, 1]), names)])
    inwards = ViaPoint(phase=0.5, position={"y": -0.12, "r_tip.y": 0.1})
    robot = Kinematics(path, "l_tip")

    motion = lfd.reproduce(taught, inwards, goal={"r_tip.z": 0.1}, robot=robot)

    import mujoco

    model = mujoco.MjModel.from_xml_path(str(path))
    data, tips = mujoco.MjData(model), []
    for data.qpos[:] in motion.position:
        mujoco.mj_forward(model, data)
        tips.append(data.site_xpos.copy())
        assert data.ncon == 0
    assert tips[-1][1, 2] == pytest.approx(0.1, abs=1e-5)
    assert np.min(tips, axis=0)[0, 1] < 0


def test_a_scene_file_gives_the_obstacles(tmp_path):
    (tmp_path / "cell.xml").write_text("""<mujoco><asset><mesh name="wedge"
      vertex="0 -.05 0  .3 -.05 0  0 .05 0  .3 .05 0  0 0 .3  .3 0 .3"/></asset><worldbody>
      <geom name="floor" type="plane" size="1 1 1" pos="0 0 -.01"/>
      <body name="jig" pos=".4 .2 0"><geom type="mesh" mesh="wedge"/></body>
      </worldbody></mujoco>""")
    scene = lfd.SceneFile(tmp_path / "cell.xml")

    motion = lfd.reproduce(sweep(), obstacles=scene, robot=ur5())

    assert not judge().hits(joints(motion)[::2], [Box([0.4, 0.199, 0], [0.7, 0.201, 0.295])])
    with pytest.raises(InfeasibleError, match=r"At the goal.* would hit jig"):
        lfd.reproduce(sweep(), goal={"x": 0.55, "y": 0.2}, obstacles=scene, robot=ur5())


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"goal": {"x": 2.0}}, "tool0 cannot reach the goal"),
        (
            {"goal": {"z": 0.6}, "limits": Limits(lower=PLACE - [2, 0.01, 0.01, 9, 9, 9])},
            "its limit",
        ),
        (
            {"obstacles": Sphere([0.6, -0.25, 0.2], 0.1)},
            r"At the start, at 0.00 s, \w+ would hit Sph",
        ),
        (
            {"obstacles": POLE, "limits": Limits(lower=PICK - 0.1, upper=PLACE + 0.1)},
            r"link would hit Cyl.* at \d\.\d\d s",
        ),
    ],
)
def test_a_refusal_names_the_cause_and_the_moment(asked, message):
    with pytest.raises(InfeasibleError, match=message):
        lfd.reproduce(sweep(), robot=ur5(), **asked)


@pytest.mark.filterwarnings("ignore:To clear the obstacles")
@pytest.mark.parametrize("place", [[0.28, 0.03], [0.27, 0.17]])
def test_the_arm_folds_to_pass_a_thin_pole_near_its_base(place):
    pole = Cylinder([*place, 0], 0.015, 3.0)

    motion = lfd.reproduce(sweep(), robot=ur5(), obstacles=pole)

    assert joints(motion)[[0, -1]] == pytest.approx(np.array([PICK, PLACE]), abs=2e-3)
    assert not judge().hits(joints(motion)[::2], [pole])


@pytest.mark.parametrize("factor", [100, 1000])
def test_an_obstacle_in_another_unit_is_not_called_clear(factor):
    post = Cylinder(factor * np.array([0.55, 0.2, 0.1]), factor * 0.04, factor * 0.4)

    with pytest.raises(LfdError, match="obstacles in metres"):
        lfd.reproduce(sweep(), robot=ur5(), obstacles=post)


def test_a_lead_in_keeps_the_robots_limits_and_refuses_a_posture_in_degrees():
    motion, lax = lfd.reproduce(sweep()), Limits(velocity=50)

    assert np.abs(lfd.lead_in(motion, PLACE, lax, robot=ur5()).velocity).max() < 3.15
    with pytest.raises(LfdError, match="in radians"):
        lfd.lead_in(motion, np.degrees(PLACE), lax, robot=ur5())
    with pytest.raises(LfdError, match="in radians"):
        lfd.Player(sweep(), current=np.degrees(PLACE), robot=ur5())


def test_a_tool_goal_without_a_robot_asks_for_one():
    with pytest.raises(LfdError, match="give robot="):
        lfd.reproduce(sweep(), goal={"x": 0.4})


@pytest.mark.parametrize("branch", [np.zeros(6), np.array([0, 0, 0, np.pi, np.pi, np.pi])])
def test_a_skill_in_poses_comes_out_as_joints_on_the_branch_of_current(branch):
    poses = lfd.fit([ur5().to_poses(demo) for demo in demos()])
    current, post = UR_START + branch, Sphere([0.45, 0.33, 0.42], 0.04)
    current = [*ur5().solve(ur5().pose(UR_START), current).values()]

    plain = lfd.reproduce(poses, robot=ur5(), current=current)
    motion = lfd.reproduce(poses, robot=ur5(), current=current, obstacles=post)

    assert motion.channels == (*ur5().joints, "gripper")
    assert joints(plain)[0] == pytest.approx(current, abs=0.02)
    assert tool_path(plain) == pytest.approx(lfd.reproduce(poses).position[:, :3], abs=1e-3)
    assert judge().hits(joints(plain)[::4], [post])
    assert not judge().hits(joints(motion)[::4], [post])
    assert judge().pose(at_switch(motion))[:3] == pytest.approx(judge().pose(PICK)[:3], abs=0.003)


@pytest.mark.parametrize("in_poses", [False, True])
def test_limits_on_the_tool_hold_on_a_detour(in_poses):
    taught = lfd.fit([ur5().to_poses(demo) for demo in demos()]) if in_poses else skill()
    post, limits = Sphere([0.45, 0.33, 0.42], 0.04), Limits(velocity={"x": 0.1, "y": 0.4})

    motion = lfd.reproduce(
        taught, robot=ur5(), current=UR_START, obstacles=post, limits=limits, rate=25
    )

    fastest = 25 * np.abs(np.diff(tool_path(motion), axis=0)).max(axis=0)
    assert 0.95 < (fastest[:2] / [0.1, 0.4]).max() <= 1


def test_an_export_keeps_limits_on_the_tool_in_its_lead_in_too(tmp_path):
    limits = Limits(velocity={"y": 0.3}) & Limits(acceleration=3.0)
    motion = lfd.reproduce(sweep(), robot=ur5(), limits=limits, rate=25)

    for name in ("motion.csv", "goal.yaml"):
        lfd.save_trajectory(motion, tmp_path / name, limits=limits, robot=ur5(), current=PLACE)

        (saved,) = lfd.load_demos(tmp_path / name)
        assert joints(saved)[0] == pytest.approx(PLACE)
        assert 0.29 < np.abs(np.diff(tool_path(saved)[:, 1]) / np.diff(saved.time)).max() <= 0.3
    with pytest.raises(InfeasibleError, match="velocity limit of y"):
        lfd.save_trajectory(lfd.reproduce(sweep()), tmp_path / "a.csv", limits=limits, robot=ur5())


def test_a_joint_path_past_the_position_limit_of_its_tool_is_refused():
    height = judge().pose(PICK)[2]
    lfd.reproduce(sweep(), robot=ur5(), limits=Limits(upper={"z": height + 0.002}))

    with pytest.raises(InfeasibleError, match="z of the tool reaches"):
        lfd.reproduce(sweep(), robot=ur5(), limits=Limits(upper={"z": height - 0.002}))


def test_a_path_near_a_singularity_is_slowed_there(tmp_path):
    (tmp_path / "turret.xml").write_text("""<mujoco><worldbody><body><joint name="turn"/>
        <geom size=".1"/><body><joint name="out" type="slide" axis="1 0 0" range="-.01 1"/>
        <geom size=".1"/><site name="tool"/></body></body></worldbody></mujoco>""")
    line = lfd.fit([strokes(np.array([[0.3, 0.006], [-0.3, 0.006]]), ["x", "y"], 2.0)])

    motion = lfd.reproduce(line, robot=tmp_path / "turret.xml", current=[0, 0.3], rate=500)

    turn, out = motion.position.T
    assert np.abs(np.diff(turn)).max() * 500 <= 1.0
    assert out * np.sin(turn) == pytest.approx(0.006, abs=1e-3)
    assert motion.duration < 2.0 + 1.2 * np.pi


def test_a_way_to_the_start_goes_round_what_stands_on_the_straight_one():
    post, layout = Cylinder([0.55, 0.2, 0.1], 0.04, 0.4), sweep().layout
    arm, limits = Arm.of(ur5(), layout, post, None), Limits().match(layout)
    assert "would hit Cylinder" in obstacle_on(arm, np.array([PLACE, PICK]), PICK[None])

    way = find_clear_path(arm, PLACE, PICK[None], limits).position(np.linspace(0, 1, 200))

    assert way[[0, -1]] == pytest.approx(np.array([PLACE, PICK]))
    assert not judge().hits(way, [post])
    assert find_clear_path(arm, PICK - 0.2 * np.eye(6)[0], PICK[None], limits) is None
