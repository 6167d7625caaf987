import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import LfdError, Trajectory
from lfd.learning import compare, evaluation
from lfd.primitives import BACKENDS, Learned, MovementPrimitive
from tests.cyclic import drawn_loops, wipes
from tests.synthetic import M, T, five_reaches


def without_time(scores):
    return scores._replace(fit_time=0.0)


def test_the_error_is_that_of_the_other_demos_mean(method):
    # A bulge of a is 1.25 a from the mean of the other four.
    bulges = 1.25 * np.array([0.1, 0.05, 0.0, 0.05, 0.1])
    expected = bulges.mean() * np.sqrt(np.mean(np.sin(np.pi * T) ** 2))
    extent = np.ptp([demo.position for demo in five_reaches()])

    scores = lfd.evaluate(five_reaches(), method, align=False)

    assert scores.channel_errors == {"x0": pytest.approx(expected, rel=0.03)}
    assert scores.error == pytest.approx(expected / extent, rel=0.03)
    assert scores.via_error < scores.error / 3
    assert scores.coverage > 0.85
    assert 0.7 < scores.smoothness < 1.3
    assert (scores.method, scores.n_folds) == (method, 5)


def test_the_log_likelihood_is_that_of_held_out_demos():
    demos = five_reaches()
    each = [
        lfd.fit(demos[:k] + demos[k + 1 :], align=False).log_likelihood(demos[k]) for k in range(5)
    ]

    assert lfd.evaluate(demos, align=False).log_likelihood == pytest.approx(np.mean(each))


def test_each_fold_is_the_model_that_fit_gives(monkeypatch):
    demos, skills, learn = lfd.load_demos("demos_data/letter"), [], evaluation.learn
    monkeypatch.setattr(evaluation, "learn", lambda *a: skills.append(learn(*a)) or skills[-1])

    lfd.evaluate(demos)

    scored, fitted = skills[0].predict(T), lfd.fit(demos[1:]).predict(T)
    assert scored.mean == pytest.approx(fitted.mean)
    assert scored.std == pytest.approx(fitted.std)


def test_units_and_channels_of_mere_noise_do_not_change_the_errors():
    rng = np.random.default_rng(0)
    demos = [
        Trajectory(T, np.c_[1000 * demo.position, rng.normal(0, 1e-6, 101), np.full(101, 3.0)])
        for demo in five_reaches()
    ]

    mixed, plain = lfd.evaluate(demos, align=False), lfd.evaluate(five_reaches(), align=False)

    assert mixed.error == pytest.approx(plain.error, rel=0.02)
    assert mixed.channel_errors["x0"] == pytest.approx(1000 * plain.channel_errors["x0"], rel=0.02)


def test_a_rotation_is_scored_by_its_angle_and_a_switch_by_the_time_it_is_wrong():
    names, demos = ["x", "qx", "qy", "qz", "qw", "grip"], []
    for sign, offset, closing in [(1, -0.1, 0.395), (-1, 0.1, 0.595)]:
        turns = Rotation.from_euler("z", (2 * M + offset)[:, None]).as_quat()
        demos.append(Trajectory(T, np.c_[M, sign * turns, T > closing], names))  # noqa: SIM300

    errors = lfd.evaluate(demos, align=False).channel_errors

    assert errors == pytest.approx({"x": 0.0, "qx qy qz qw": 0.2, "grip": 0.2}, abs=0.01)


def test_one_demo_leaves_nothing_to_hold_out():
    scores = lfd.evaluate(five_reaches()[0])

    assert (scores.error, scores.coverage, scores.n_folds) == (None, None, 0)
    assert scores.smoothness == pytest.approx(1.0, abs=0.2)
    assert lfd.fit(five_reaches()[0], "auto").method == "promp"


def test_many_demos_take_no_more_fits_than_folds(monkeypatch):
    sizes, learn = [], evaluation.learn
    monkeypatch.setattr(
        evaluation,
        "learn",
        lambda routes, *a: sizes.append(len(routes[0].members)) or learn(routes, *a),
    )
    bulges = np.random.default_rng(0).normal(0, 0.05, 300)
    demos = [Trajectory(T, M + a * np.sin(np.pi * T)) for a in bulges]

    scores = lfd.evaluate(demos, align=False, folds=4)

    assert sizes == [295] * 4
    assert scores.coverage > 0.85


class Lazy(MovementPrimitive):
    method = "lazy"

    @classmethod
    def learn(cls, examples, options):
        return Learned(0.5 * examples.mean, examples.curves.var(axis=0), {}, {})


def test_auto_passes_over_a_backend_that_predicts_badly(monkeypatch):
    monkeypatch.setitem(BACKENDS, "promp", Lazy)

    ranking = compare(five_reaches(), align=False)
    skill = lfd.fit(iter(five_reaches()), "Auto", align=False)

    assert ranking[-1].method == "promp"
    assert skill.method == ranking[0].method


def test_scores_repeat_but_for_the_time():
    first, second = (compare(five_reaches(), ["gmr", "dmp"], folds=2) for _ in range(2))

    assert list(map(without_time, first)) == list(map(without_time, second))


def test_auto_chooses_among_the_backends_that_have_the_options():
    assert lfd.fit(five_reaches(), "auto", n_components=4).method == "gmr"
    with pytest.raises(LfdError, match="No backend has all"):
        lfd.fit(five_reaches(), "auto", n_components=4, n_basis=9)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"folds": 1}, "folds"), ({"method": "prom"}, "Did you mean"), ({"n_bases": 3}, "n_basis")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(LfdError, match=message):
        lfd.evaluate(five_reaches(), **options)


def passing(heights, goals=None):
    goals = goals or [1.0] * len(heights)
    return [
        Trajectory(T, np.c_[goal * M, height * np.sin(np.pi * M)], ["x", "y"])
        for height, goal in zip(heights, goals, strict=True)
    ]


def test_a_demo_is_compared_with_its_own_route():
    demos = passing([0.48, -0.48, 0.49, -0.49, 0.51, -0.51, 0.52, -0.52])

    assert lfd.evaluate(demos).channel_errors["y"] < 0.02
    assert lfd.evaluate(demos, modes=1).channel_errors["y"] > 0.2
    assert len(lfd.fit(demos, "auto", modes=1, n_basis=12).modes) == 1


def test_what_frames_explain_is_no_error():
    demos = passing([0.3] * 5, goals=[0.8, 0.9, 1.0, 1.1, 1.2])

    errors = [lfd.evaluate(demos, frames=frames).error for frames in ("ends", None)]
    skill = lfd.fit(demos, "auto", frames="ends", n_basis=20)

    assert errors[0] < errors[1] / 2
    placed = lfd.place(skill, {"goal": lfd.Frame([2.0, 0.0])})
    assert placed.predict(1.0).mean[0] == pytest.approx([2.0, 0.0], abs=0.05)


def test_a_glitch_is_repaired_before_frames_are_read_from_the_ends():
    t = np.linspace(0, 1, 301)
    rows = [np.c_[(1 + a) * t, (0.3 + a) * np.sin(np.pi * t)] for a in (-0.1, -0.03, 0.04, 0.1)]
    clean = lfd.evaluate([lfd.Trajectory(t, row, ["x", "y"]) for row in rows], frames="ends")
    rows[1][-1] = [9.0, 9.0]

    with pytest.warns(lfd.LfdWarning, match="glitch"):
        scores = lfd.evaluate([lfd.Trajectory(t, row, ["x", "y"]) for row in rows], frames="ends")

    assert scores.error == pytest.approx(clean.error, abs=0.005)


@pytest.mark.parametrize(
    "demos",
    [
        wipes(np.random.default_rng(0), [2, 3, 6, 7], scatter=0.002),
        drawn_loops("eight", np.random.default_rng(0), n=5),
    ],
    ids=["unequal counts", "entered anywhere"],
)
def test_cycles_are_compared_lap_by_lap(demos):
    scores = lfd.evaluate(demos)

    assert scores.error < 0.05
    assert scores.coverage > 0.85
