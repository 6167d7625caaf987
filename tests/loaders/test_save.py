import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lfd

AWKWARD = ["=1+1", "-x", "@a", "time", "demo", "frame", "a;b", 'c,"d"', " e", "1", "'f", "# g"]
AWKWARD += ["velocity(1)", "tx", "rot/x", "field.a", "θ [°]", "mm", "x0", "a*", "A*"]


def made(channels, n_demos=3):
    rng = np.random.default_rng(0)
    return [
        lfd.Trajectory(
            np.cumsum(rng.uniform(0.001, 0.1, 30)),
            rng.normal(size=(30, len(channels))) * 10.0 ** rng.integers(-9, 9, len(channels)),
            channels,
            velocity=rng.normal(size=(30, len(channels))),
            kinds={channels[0]: "plain"},
            source=f"take_{index}.csv",
        )
        for index in range(n_demos)
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".csv", ".h5"])
@pytest.mark.parametrize("channels", [["x", "y"], AWKWARD], ids=["plain", "awkward"])
def test_demos_come_back_exactly(tmp_path, suffix, channels):
    demos = made(channels)
    lfd.save_demos(demos, tmp_path / f"demos{suffix}", derivatives=True)
    for saved, loaded in zip(demos, lfd.load_demos(tmp_path / f"demos{suffix}"), strict=True):
        assert loaded.channels == saved.channels
        for name in ("time", "position", "velocity", "acceleration"):
            assert_array_equal(getattr(loaded, name), getattr(saved, name))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".csv", ".h5"])
def test_any_one_name_comes_back_and_can_be_chosen(tmp_path, suffix):
    for name in [*AWKWARD, "position", "s", "nan"]:
        lfd.save_demos(made([name], 1), tmp_path / f"one{suffix}")
        assert lfd.load_demos(tmp_path / f"one{suffix}").channels == (name,)
        (demo,) = made(["other", name], 1)
        lfd.save_demos(demo, tmp_path / f"two{suffix}")
        (loaded,) = lfd.load_demos(tmp_path / f"two{suffix}", channels=name)
        assert_array_equal(loaded.position, demo.position[:, 1:])


def test_a_csv_holds_time_first_and_positions_only(tmp_path):
    lfd.save_demos(lfd.Trajectory([0, 0.5], [[1, 2], [3, 4]], ["x", "y"]), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "time,x,y\n0.0,1.0,2.0\n0.5,3.0,4.0\n"


def test_no_heading_is_a_formula_in_a_spreadsheet(tmp_path):
    lfd.save_demos(made(AWKWARD), tmp_path / "a.csv", derivatives=True)
    header = next(csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert not any(cell.strip()[0] in "=+-@" for cell in header)


def test_the_stored_file_of_version_1_opens():
    first, second = lfd.load_demos(Path(__file__).with_name("demos_v1.h5"))
    assert first.channels == ("x", "grip")
    assert (first.source, first.kinds) == ("take_1.csv", {"x": "plain", "grip": "switch"})
    assert_array_equal(first.time, [0, 0.5, 1])
    assert_array_equal(first.position, [[0, 0], [0.25, 1], [1, 1]])
    assert_array_equal(first.velocity, [[0, 0], [1, 0], [2, 0]])
    assert_array_equal(second.position, [[3, 1], [4, 0]])
    assert second.known_derivatives == (None, None)


def test_damage_to_names_or_numbers_is_noticed(tmp_path):
    path, (demo,) = tmp_path / "demos.h5", made(["elbow"], 1)
    lfd.save_demos(demo, path)
    sound = path.read_bytes()
    for damaged in (
        sound.replace(b"elbow", b"elbox"),
        sound.replace(demo.position[7].tobytes(), bytes(8)),
        sound[:-50],
    ):
        path.write_bytes(damaged)
        with pytest.raises(lfd.LfdError, match="damaged"):
            lfd.load_demos(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    lfd.save_demos(made(["x"]), tmp_path / "demos.h5")
    with h5py.File(tmp_path / "demos.h5", "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(lfd.LfdError, match="Upgrade"):
        lfd.load_demos(tmp_path / "demos.h5")


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(lfd.LfdError, match=r"\.csv"):
        lfd.save_demos(made(["x"]), tmp_path / "demos.xlsx")
