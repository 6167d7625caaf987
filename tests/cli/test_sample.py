"""``lfd sample``, and ``samples`` in a config."""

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
