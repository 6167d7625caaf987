from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import LfdError, Recognizer, Trajectory
from tests.synthetic import M, T

STORED = Path(__file__).parent / "recognizer_v1.h5"


def stroke(waves, size=1.0):
    return Trajectory(T, np.c_[M, size * np.sin(waves * np.pi * M)], ["x", "y"])


def strokes(sizes=(0.9, 0.95, 1.05, 1.1)):
    waves = {"arc": 1, "dip": -1, "wave": 3}
    return {label: [stroke(n, size) for size in sizes] for label, n in waves.items()}


def beginning(demo, share):
    n = int(share * len(demo))
    return Trajectory(demo.time[:n], demo.position[:n], demo.channels)


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer.fit(strokes())


@pytest.mark.parametrize("sizes", [(1.05,), (0.95, 1.05), (1.0, 1.0, 1.0)])
def test_few_or_identical_demos_are_enough(sizes):
    recognizer = Recognizer.fit(strokes(sizes))

    labels = [recognizer.classify(stroke(n, 1.02)).label for n in (1, -1, 3, 2, -5)]

    assert labels == ["arc", "dip", "wave", None, None]


def test_probabilities_are_by_label_and_sum_to_one(recognizer):
    found = recognizer.classify(stroke(-1))

    assert list(found.probabilities) == ["arc", "dip", "wave"]
    assert sum(found.probabilities.values()) == pytest.approx(1.0)
    assert found.probabilities["dip"] > 0.99
    assert found.distance < 1 < recognizer.classify(stroke(2)).distance


def test_a_beginning_is_recognised_only_when_it_is_called_one(recognizer):
    seen = beginning(stroke(3), 0.4)

    assert recognizer.classify(seen, partial=True).label == "wave"
    assert recognizer.classify(seen).label is None
    assert recognizer.classify(stroke(3), partial=True).label == "wave"


def test_a_start_that_all_classes_share_decides_nothing(recognizer):
    found = recognizer.classify(beginning(stroke(1), 0.03), partial=True)

    assert max(found.probabilities.values()) < 0.8


def test_speed_pauses_noise_and_other_channels_play_no_part(recognizer):
    steps = np.r_[[0] * 200, 0:40, [40] * 300, 40:101, [100] * 400]
    noisy = np.random.default_rng(0).normal(stroke(3).position[steps], 0.005)
    motion = Trajectory(np.arange(len(steps)), np.c_[noisy[:, ::-1], steps], ["y", "x", "other"])

    assert recognizer.classify(motion).label == "wave"


def test_units_play_no_part(recognizer):
    units = {"x": 1000.0, "y": 1e-3}
    scaled = Recognizer.fit({k: [d.scale(units) for d in v] for k, v in strokes().items()})

    found = scaled.classify(stroke(1, 1.2).scale(units))

    assert found.distance == pytest.approx(recognizer.classify(stroke(1, 1.2)).distance, rel=1e-3)


def test_rotations_and_switches_tell_classes_apart_whatever_the_quaternions_sign():
    def pose(turn, grips, sign=1):
        turns = Rotation.from_euler("z", turn * M[:, None]).as_quat()
        names = ["x", "qx", "qy", "qz", "qw", "grip"]
        return Trajectory(T, np.c_[M, sign * turns, grips * (T > 0.5)], names)

    kinds = {0: (2.0, 0), 1: (-2.0, 0), 2: (2.0, 1)}
    recognizer = Recognizer.fit(
        {k: [pose(turn + e, grips) for e in (-0.1, 0, 0.1)] for k, (turn, grips) in kinds.items()}
    )

    assert [recognizer.classify(pose(*kind, -1)).label for kind in kinds.values()] == [0, 1, 2]


def test_one_class_tells_its_own_from_strangers():
    recognizer = Recognizer.fit({"arc": strokes()["arc"]})

    assert [recognizer.classify(stroke(n)).label for n in (1, 2)] == ["arc", None]


def test_a_saved_recognizer_answers_alike(tmp_path):
    recognizer = Recognizer.fit(dict(zip(["../x", "=1+1 ü", 7], strokes().values(), strict=True)))
    seen = beginning(stroke(3), 0.5)

    recognizer.save(tmp_path / "r.h5")

    loaded = Recognizer.load(tmp_path / "r.h5")
    assert loaded.classify(seen, partial=True) == recognizer.classify(seen, partial=True)


def test_a_file_of_the_first_version_still_opens():
    recognizer = Recognizer.load(STORED)

    assert (recognizer.labels, recognizer.channels) == (("arc", "dip", "wave"), ("x", "y"))
    assert [recognizer.classify(stroke(n)).label for n in (1, -1, 3, 2)] == [*strokes(), None]


def test_a_damaged_or_foreign_file_is_an_error(tmp_path):
    path, data = tmp_path / "r.h5", STORED.read_bytes()
    for place in np.random.default_rng(0).integers(len(data), size=20):
        path.write_bytes(data[:place])
        with pytest.raises(LfdError, match="damaged"):
            Recognizer.load(path)
    path.write_bytes(data)
    with h5py.File(path, "r+") as file:
        file["members"][0] = 9
    with pytest.raises(LfdError, match="do not fit"):
        Recognizer.load(path)
    lfd.save_primitive(lfd.fit(stroke(1)), path)
    with pytest.raises(LfdError, match="not an lfd recognizer"):
        Recognizer.load(path)


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({}, "label: demos"),
        ([stroke(1)], "label: demos"),
        ({None: stroke(1)}, "name or a whole number"),
        ({"a": []}, "Class 'a': There are no"),
        ({"a": stroke(1), "b": Trajectory(T, M)}, "has the channels"),
    ],
)
def test_mistakes_are_named(classes, message):
    with pytest.raises(LfdError, match=message):
        Recognizer.fit(classes)


@pytest.mark.parametrize("folder", ["helloworld", "robottasks9"])
def test_real_motions_are_recognised_and_strangers_rejected(real_data, folder):
    files = sorted((real_data / folder).glob("*.npy"))
    classes = {file.stem: lfd.load_demos(file, rate=100) for file in files}
    whole, begun, rejected = [], [], []
    for known, unseen in [(slice(4), slice(4, 8)), (slice(4, 8), slice(4))]:
        taught = {label: demos[known] for label, demos in classes.items()}
        recognizer = Recognizer.fit(taught)
        for label, demos in classes.items():
            others = Recognizer.fit({key: taught[key] for key in taught if key != label})
            for demo in demos[unseen]:
                whole.append(recognizer.classify(demo).label == label)
                begun.append(recognizer.classify(beginning(demo, 0.4), partial=True).label == label)
                rejected.append(others.classify(demo).label is None)

    assert np.mean(whole) >= 0.96
    assert np.mean(begun) >= 0.93
    assert np.mean(rejected) >= 0.9


def with_spike(demo):
    position = demo.position.copy()
    position[40] += 30.0
    return Trajectory(demo.time, position, demo.channels)


def test_a_glitch_hides_no_motion(recognizer):
    with pytest.warns(lfd.LfdWarning, match="glitches"):
        assert recognizer.classify(with_spike(stroke(1))).label == "arc"


def test_a_glitch_in_a_demo_admits_no_stranger():
    classes = {label: [with_spike(first), *rest] for label, (first, *rest) in strokes().items()}

    with pytest.warns(lfd.LfdWarning, match="glitches"):
        recognizer = Recognizer.fit(classes)

    assert [recognizer.classify(stroke(n)).label for n in (1, -1, 2)] == ["arc", "dip", None]
