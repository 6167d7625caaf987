"""The via-point protocol of docs/accuracy.md, on the public recordings."""

from functools import cache, partial

import pytest

from lfd.primitives.covariance import constants
from scripts import accuracy


@pytest.mark.parametrize(
    ("data", "n_train", "target"),
    [
        ("helloworld", 6, 0.56),
        ("helloworld", 3, 0.61),
        ("robottasks9", 6, 0.85),
        ("robottasks9", 3, 0.88),
    ],
)
def test_held_out_demos_are_predicted_well_with_an_honest_band(
    real_data, method, data, n_train, target
):
    skills = [demos[..., :3] for demos in accuracy.load_skills(real_data / data, rate=100)]

    error, before, after, roughness = accuracy.score(
        partial(accuracy.ours, method), skills, n_train
    )

    assert error <= target * (1 if method == "promp" else 1.07)
    assert 0.90 <= before <= 0.98
    assert 0.90 <= after <= 0.98
    assert roughness <= 2


@pytest.mark.parametrize("data", ["helloworld", "robottasks9"])
def test_alignment_does_not_harm_the_shape(real_data, data):
    skills = [demos[..., :3] for demos in accuracy.load_skills(real_data / data, rate=100)]

    assert max(accuracy.alignment_gain(skills, 6)) <= 1


@cache
def recordings(path):
    return accuracy.load_skills(path, rate=None if "lerobot" in path.name else 100)


def scores(path, n_train):
    ours = partial(accuracy.ours, "promp")
    return accuracy.score(ours, recordings(path), n_train)


usual_scores = cache(scores)


@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
@pytest.mark.parametrize(
    ("name", "off", "data", "n_train"),
    [
        ("LONG_SHARE", 0, "intprim", 3),
        ("LONG_SHARE", 1, "lerobot-v2", 3),
        ("BY_TIME", 0, "intprim", 3),
        ("AMPLITUDE", 0, "intprim", 3),
        ("TIMING", 0, "intprim", 6),
        ("SHARPENING", 0, "helloworld", 6),
        ("OWN_TIMING", 0, "helloworld", 6),
        ("PRIOR_DEMOS", 1e9, "intprim", 6),
        ("TEMPER", 0, "lerobot-v2", 3),
        ("COUPLING", 0, "intprim", 6),
        ("NOISY", 1e9, "lerobot-v2", 3),
        ("EXCESS_VARIANCE", 1e9, "helloworld", 3),
    ],
)
def test_each_term_of_the_covariance_gains_a_percent(
    real_data, monkeypatch, name, off, data, n_train
):
    usual = usual_scores(real_data / data, n_train)[0]

    monkeypatch.setattr(constants, name, off)

    assert scores(real_data / data, n_train)[0] > 1.01 * usual


@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
@pytest.mark.parametrize(
    ("data", "n_train", "target"),
    [("intprim", 6, 0.61), ("intprim", 3, 0.82), ("lerobot-v2", 6, 0.98), ("lerobot-v2", 3, 0.98)],
)
def test_joint_recordings_are_predicted_with_an_honest_band(real_data, data, n_train, target):
    error, before, after, _ = usual_scores(real_data / data, n_train)

    assert error <= target
    assert 0.90 <= min(before, after) <= max(before, after) <= 0.98
