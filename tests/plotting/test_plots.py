import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import lfd
from lfd import plotting
from lfd.stats import GaussianMixture
from tests.synthetic import M, T, five_reaches

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def demos():
    return lfd.load_demos(ROOT / "demos_data" / "pick_place")


@pytest.fixture(scope="module")
def skill(demos):
    return lfd.fit(demos)


def drawn(ax, label):
    (artist,) = [child for child in ax.get_children() if child.get_label() == label]
    return artist


def test_a_channel_shows_the_demos_the_mean_and_the_band_on_the_callers_axes():
    reaches, ax = five_reaches(), Figure().add_subplot()
    skill = lfd.fit(reaches, align=False)

    assert plotting.plot_channel(skill, "x0", demos=reaches, align=False, ax=ax) is ax

    middle = skill.predict(0.5)
    band = drawn(ax, "95% band").get_paths()[0].vertices
    edges = np.unique(band[np.isclose(band[:, 0], 0.5), 1])
    assert edges == pytest.approx(middle.mean[0] + [-1.96, 1.96] * middle.std[0])
    assert np.interp(T, *drawn(ax, "learned mean").get_data()) == pytest.approx(M, abs=0.01)
    assert len(drawn(ax, "demonstrations").get_segments()) == 5
    assert not pyplot.get_fignums()


def test_a_slowed_motion_and_its_via_point_are_drawn_at_their_real_times(skill):
    via = [lfd.ViaPoint(phase=0.3, position={"y": -0.1})]
    request = {"via": via, "limits": lfd.Limits(velocity=0.15, acceleration=1)}
    motion = lfd.reproduce(skill, **request)

    ax = plotting.plot_channel(skill, "y", **request)

    for label in ("motion", "via-points"):
        time, values = drawn(ax, label).get_data()
        assert values == pytest.approx(
            np.interp(time, motion.time, motion.position[:, 1]), abs=1e-4
        )


def test_a_path_fills_in_what_a_via_point_leaves_out(skill):
    via = [lfd.ViaPoint(phase=0.5, position={"z": 0.4})]

    ax = plotting.plot_path(skill, via=via)

    point = np.ravel(drawn(ax, "via-points").get_data_3d())
    assert point == pytest.approx(lfd.condition(skill, via).predict(0.5).mean[0])


def test_obstacles_are_drawn_where_they_are(skill):
    obstacles = [lfd.Sphere({"y": 0.0, "z": 0.25}, 0.05)]

    ax = plotting.plot_path(skill, ["y", "z"], obstacles=obstacles)

    outline = np.vstack([path.vertices for path in drawn(ax, "obstacles").get_paths()])
    assert np.hypot(*(outline - [0.0, 0.25]).T).max() == pytest.approx(0.05)


def test_the_band_of_a_flat_path_is_the_union_of_its_steps_ellipses(skill):
    ax = plotting.plot_path(skill, ["y", "z"])

    steps = skill.predict(np.linspace(0, 1, 1201))
    corners = np.vstack([path.vertices for path in ax.collections[0].get_paths()])[::7]
    offsets = corners[:, None] - steps.mean[:, 1:]
    precision = np.linalg.inv(steps.covariance[:, 1:, 1:])
    distances = np.einsum("pni,nij,pnj->pn", offsets, precision, offsets).min(axis=1) ** 0.5
    assert distances.max() == pytest.approx(1.96, abs=0.01)


def test_a_comparison_shows_the_channels_that_move():
    offsets = np.random.default_rng(0).normal(0, 10, (4, 6))
    shown = [lfd.Trajectory(T, np.c_[each + 0 * T[:, None], M + each[0] / 1e3]) for each in offsets]

    figure = plotting.plot_comparison({"a": lfd.fit(shown, align=False)})

    assert "x6" in [ax.get_ylabel() for ax in figure.axes]


def test_an_ellipse_is_a_contour_of_its_component():
    mean, covariance = np.array([1.0, -2.0]), np.array([[2.0, 0.9], [0.9, 1.0]])

    ax = plotting.plot_mixture(GaussianMixture([1.0], [mean], [covariance]))

    offsets = ax.collections[0].get_paths()[0].vertices - mean
    distances = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets)
    assert distances == pytest.approx(1.96**2)


def test_a_basis_has_one_curve_a_function_and_they_sum_to_one():
    ax = plotting.plot_basis(lfd.fit(five_reaches(), n_basis=9))

    curves = np.array(ax.collections[0].get_segments())
    assert len(curves) == 9
    assert curves[..., 1].sum(axis=0) == pytest.approx(1.0)


@pytest.mark.parametrize("method", ["gmr", "gp"])
def test_names_are_drawn_as_plain_text(demos, method, tmp_path):
    names = {"x": "$x^$", "y": "<b>", "z": "_夹爪"}
    odd = demos[:1].rename(names)

    plotting.save_overview(lfd.fit(odd, method), tmp_path / "a.svg", demos=odd, title="$t^$")

    assert "$t^$" in (tmp_path / "a.svg").read_text("utf-8")


def test_poses_switches_and_still_channels_get_an_overview(tmp_path):
    turn = np.c_[0 * T, 0 * T, np.sin(M), np.cos(M)]
    names = ["tool_x", "tool_y", "tool_z", "qx", "qy", "qz", "qw", "a_very_long_gripper"]
    demo = lfd.Trajectory(T, np.c_[M, 0 * T, 0 * T, turn, T > 0.5], names)

    figure = plotting.plot_overview(lfd.fit(demo, "gmr"), demos=demo, motions=demo)

    figure.savefig(tmp_path / "a.png", dpi=30)
    assert len(figure.axes) == len(names) + 2


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda skill: plotting.plot_channel(skill, "zz"), "mean 'z'"),
        (lambda skill: plotting.plot_path(skill, ["x"]), "two or three"),
        (lambda skill: plotting.plot_path(skill, list("xyz"), ax=pyplot.gca()), "projection"),
        (lambda skill: plotting.plot_channels(skill, ax=[pyplot.gca()]), "as many axes"),
        (lambda skill: plotting.plot_channels(skill, gaol=1), "mean 'goal'"),
        (lambda skill: plotting.plot_mixture(skill), "no mixture"),
        (lambda skill: plotting.plot_path([skill]), "fitted skill"),
    ],
)
def test_a_mistake_says_what_to_do(skill, plot, message):
    with pytest.raises(lfd.LfdError, match=message):
        plot(skill)


def test_the_script_draws_the_backends_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["via_points.py", str(tmp_path / "a.png")])

    runpy.run_path(str(ROOT / "scripts" / "via_points.py"), run_name="__main__")

    assert (tmp_path / "a.png").exists()


def test_demos_of_other_scenes_grasp_when_the_skill_does():
    demos = lfd.load_demos(Path(__file__).parents[2] / "demos_data/move_cube")
    skill = lfd.fit(demos, frames={"cube": "cube_*", "tray": "tray_*"})
    scene, gripper = lfd.plotting.Scene.of(skill, demos=demos), skill.channels.index("gripper")
    closes = scene.phase[scene.learned[0].mean[:, gripper].argmin()]

    for phase, position in scene.demos:
        assert phase[position[:, gripper].argmin()] == pytest.approx(closes, abs=0.01)
