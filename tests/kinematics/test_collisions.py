import numpy as np
import pytest

import lfd
from lfd import Box, Cylinder, InfeasibleError, LfdError, LfdWarning, Limits, Sphere, Trajectory
from lfd.cli import main
from lfd.constraints.obstacles import WORLD, regions
from lfd.kinematics.collisions import find_collision
from lfd.robots import Kinematics, SimulatedArm, replay
from tests.kinematics.arms import UR_START, Judge, strokes, ur5, urdf
from tests.robots.fakes import reach

FOLDED = np.array([0, -1.7, 3.0, -1.57, -1.57, 0])
INERTIA = 'ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"'
LIMIT = '<axis xyz="0 0 1"/><limit lower="-2" upper="2" velocity=".3" effort="50"/>'


def one_link(folder, name="arm.urdf", inertia=INERTIA, mesh=None, more=""):
    shape = f'<collision><geometry><mesh filename="{mesh}"/></geometry></collision>' * bool(mesh)
    (folder / name).write_text(f"""<robot name="r"><link name="a"/><link name="tool">
        <inertial><mass value="1"/><inertia {inertia}/></inertial>{shape}</link>
        <joint name="j" type="revolute"><parent link="a"/><child link="tool"/>{LIMIT}</joint>
        {more}</robot>""")
    return folder / name


@pytest.mark.parametrize(("name", "tool"), [("ur5_robot", "tool0"), ("panda", "panda_hand_tcp")])
def test_poses_agree_with_pinocchio(name, tool):
    arm = Kinematics(urdf(name), tool)
    posture = np.random.default_rng(0).uniform(-2, 2, len(arm.joints))

    ours, theirs = (
        list(arm.pose(posture).values()),
        Judge(urdf(name), arm.joints).pose(posture, tool),
    )

    assert ours[:3] == pytest.approx(theirs[:3])
    assert abs(np.dot(ours[3:], theirs[3:])) == pytest.approx(1)


def test_no_collision_between_two_samples_is_missed():
    rng, judge, verdicts = np.random.default_rng(0), Judge(urdf("ur5_robot"), ur5().joints), []
    for _ in range(12):
        ends = UR_START + rng.normal(0, 0.5, (2, 6))
        place = judge.pose(ends.mean(axis=0))[:3] + rng.normal(0, 0.06, 3)
        thin = [Sphere(place, 0.004), Cylinder(place, 0.002, 0.1, list(rng.normal(size=3)))]
        found = find_collision(ur5().description, ur5().joints, ends, regions(thin, WORLD))
        verdicts.append((bool(found), judge.hits(np.linspace(*ends, 150), thin)))

    assert (False, True) not in verdicts
    assert {(True, True), (False, False)} <= set(verdicts)


def test_a_solution_takes_the_nearest_turn_of_each_joint():
    near = UR_START + np.array([0, 0, 0, 0, -3.1, 6.0])
    pose = ur5().pose(near)

    solved = ur5().solve(pose | {"y": pose["y"] + 0.14}, near)

    assert np.abs(list(solved.values()) - near).max() < 0.6


@pytest.mark.parametrize("name", ["goal.yaml", "motion.csv"])
def test_an_export_that_collides_in_the_limits_urdf_is_refused(name, tmp_path):
    limits = Limits.from_file(urdf("ur5_robot")) & Limits(acceleration=9)

    with pytest.raises(InfeasibleError, match=r"wrist.* would hit .* at \d"):
        lfd.save_trajectory(
            strokes([UR_START, FOLDED], ur5().joints), tmp_path / name, limits=limits
        )

    assert not list(tmp_path.iterdir())


def test_a_dry_run_that_collides_exits_with_2(tmp_path, capsys):
    lfd.save_demos(strokes([UR_START, FOLDED], ur5().joints), tmp_path / "fold.csv")

    code = main(
        ["replay", str(tmp_path / "fold.csv"), "--robot", str(urdf("ur5_robot")), "--dry-run"]
    )

    assert code == 2
    assert "would hit" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["stl", "dae", "obj"])
def test_a_mesh_in_any_format_collides(suffix, tmp_path):
    import trimesh

    bar = trimesh.creation.box(bounds=[[0, -0.01, -0.01], [1, 0.01, 0.01]])
    bar.export(tmp_path / f"bar.{suffix}", file_type="stl_ascii" if suffix == "stl" else suffix)
    path, swing = one_link(tmp_path, mesh=f"package://arm/bar.{suffix}"), reach(-0.2, 0.2, 4, ["j"])

    lfd.save_trajectory(swing, tmp_path / "a.csv", robot=path, obstacles=Sphere([1.1, 0, 0], 0.05))
    with pytest.raises(InfeasibleError, match="tool would hit Box"):
        lfd.save_trajectory(
            swing, tmp_path / "a.csv", robot=path, obstacles=Box({"x": 0.99}, {"x": 9})
        )


@pytest.mark.parametrize("mesh", ["missing.dae", None])
def test_an_arm_without_readable_shapes_is_never_called_clear(mesh, tmp_path, recwarn):
    path, swing = one_link(tmp_path, mesh=mesh), reach(-0.2, 0.2, 4, ["j"])

    with pytest.raises(LfdError, match="cannot be kept clear"):
        lfd.save_trajectory(swing, tmp_path / "a.csv", robot=path, obstacles=Sphere([9, 0, 0], 1))

    assert any(issubclass(each.category, LfdWarning) for each in recwarn) == bool(mesh)


def test_a_urdf_named_xml_with_a_sloppy_inertia_and_a_mimic_moves(tmp_path):
    mimic = f"""<link name="c"/><joint name="k" type="revolute"><parent link="tool"/>
        <child link="c"/>{LIMIT}<mimic joint="j" multiplier="-2" offset="0.1"/></joint>"""
    sloppy = 'ixx="2e-8" iyy="3e-8" izz="4e-8" ixy="6e-8" ixz="0" iyz="0"'
    arm = SimulatedArm(one_link(tmp_path, "arm.xml", sloppy, more=mimic))

    replay(reach(0.0, 0.3, 3, ["j"]), arm)

    assert (arm.joints, arm.limits.velocity["j"]) == (("j",), 0.3)
    assert arm.data.qpos == pytest.approx([0.3, -0.5], abs=2e-3)
    assert Kinematics(arm.description, "c").pose([0.3])["qz"] == pytest.approx(np.sin(-0.1))


def test_a_linkage_is_driven_by_its_crank_alone(tmp_path):
    (tmp_path / "linkage.xml").write_text("""<mujoco>
      <default><geom type="capsule" size=".005" contype="0"/><joint armature=".005"/></default>
      <worldbody><body><joint name="crank" range="-60 60"/><geom fromto="0 0 0 0 .05 0"/>
        <body name="bar" pos="0 .05 0"><joint name="a"/><geom fromto="0 0 0 .03 0 0"/></body></body>
        <body name="rocker" pos=".03 0 0"><joint name="b"/><geom fromto="0 0 0 0 .05 0"/></body>
      </worldbody>
      <equality><connect body1="rocker" body2="bar" anchor="0 .05 0" solref=".005 1"/></equality>
      <actuator><position joint="crank"/></actuator></mujoco>""")
    arm, time = SimulatedArm(tmp_path / "linkage.xml"), np.linspace(0, 2, 101)

    replay(Trajectory(time, 0.35 * (1 - np.cos(np.pi * time / 2)), ["crank"]), arm)

    assert arm.joints == ("crank",)
    assert arm.data.qpos == pytest.approx([0.7, -0.7, 0.7], abs=0.02)
