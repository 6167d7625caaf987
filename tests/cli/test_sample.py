"""``lfd sample``, and ``samples`` in a config."""

import json
from pathlib import Path

import numpy as np
import pytest

import lfd
from tests.synthetic import M, T


@pytest.fixture(autouse=True)
def _model(tmp_path):
    paths = [np.c_[M, a * np.sin(np.pi * T)] for a in (0.1, 0.15, 0.2, 0.25)]
    demos = [lfd.Trajectory(T, path, ["x", "y"]) for path in paths]
    lfd.save_demos(demos, tmp_path / "demos.h5")
    lfd.save_primitive(lfd.fit(demos, modes=1), tmp_path / "skill.h5")


@pytest.mark.parametrize("output", ["many.h5", "many.csv", "dataset"])
def test_samples_differ_and_meet_the_request(run, output):
    run(f"sample skill.h5 -n 5 --goal x=1.2 -o {output}")
    motions = lfd.load_demos(output)

    assert [motion.position[-1, 0] for motion in motions] == pytest.approx([1.2] * 5)
    assert np.ptp([motion.position[:, 1].max() for motion in motions]) > 0.02


def test_a_config_draws_the_motions_that_the_command_does(run):
    Path("a.yaml").write_text(
        "demos: demos.h5\nmodel: {modes: 1}\nplots: false\noutput: run\nsamples: "
        "{many: {n: 3, seed: 4}}"
    )
    run("train a.yaml")
    run("sample run -n 3 --seed 4 -o many.h5")

    for one, other in zip(lfd.load_demos("run/many.h5"), lfd.load_demos("many.h5"), strict=True):
        assert one.position == pytest.approx(other.position)


@pytest.mark.parametrize("words", ["-o skill.h5", "-o a.bag", "-o a.h5 -n 0"])
def test_a_bad_request_writes_nothing(run, words):
    run(f"sample skill.h5 {words}", code=2)

    assert sorted(file.name for file in Path().iterdir()) == ["demos.h5", "skill.h5"]
    assert lfd.load_primitive("skill.h5").channels == ("x", "y")


def carry(cup, tray):
    """From a fixed start to the cup, and with it to the tray."""
    time, start = np.arange(0, 6, 0.02), np.array([0.3, 0.0, 0.3])
    reach, move, leave = (np.interp(time, T * 1.4 + at, M)[:, None] for at in (0.1, 2.3, 4.5))
    lift = 0.1 * np.sin(np.pi * move) + 0.15 * leave
    hand = start + reach * (cup - start) + move * (tray - cup) + lift * [0, 0, 1]
    held = cup + move * (tray - cup) + (lift - 0.15 * leave) * [0, 0, 1]
    names = ["x", "y", "z", "gripper", *(f"{o}_{axis}" for o in ("cup", "tray") for axis in "xyz")]
    closed = (time > 1.9) & (time < 4.1)
    return lfd.Trajectory(time, np.c_[hand, closed, held, 0 * held + tray], names)


def test_a_dataset_has_new_scenes_whose_object_goes_with_the_hand(run):
    shifts = np.random.default_rng(0).uniform(-0.08, 0.08, (6, 2, 3)) * [1, 1, 0]
    lfd.save_demos(
        [carry(*places) for places in shifts + np.array([[0.5, -0.2, 0], [0.5, 0.2, 0]])], "a.h5"
    )
    run("fit a.h5 --frames cup=cup_*,tray=tray_* -o carry.h5")
    run("sample carry.h5 -n 4 --scatter 0.05 --rate 30 -o dataset")
    features = json.loads(Path("dataset/meta/info.json").read_text())["features"]
    motions = lfd.load_demos("dataset")

    assert features["observation.state"]["names"] == ["x", "y", "z", "gripper"]
    assert features["observation.environment_state"]["shape"] == [6]
    assert np.ptp([motion.position[0, 4] for motion in motions]) > 0.02
    for motion in motions:
        hand, closed, cup, tray = np.split(motion.position, [3, 4, 7], axis=1)
        assert np.abs(hand - cup)[closed[:, 0] > 0.5].max() < 0.01
        assert cup[-1] == pytest.approx(tray[0], abs=0.01)
