"""Following the first advice of each message gives the right demos."""

import json
import os
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

import lfd
from lfd.cli import main
from tests.synthetic import M, T

pytestmark = pytest.mark.filterwarnings("ignore::lfd.errors.LfdWarning")

XY = np.c_[M, np.sin(np.pi * M)]
TIMED = np.c_[T, XY]


def follow_advice(path, then=lambda demos: None):
    options = {}
    for _ in range(4):
        try:
            demos = lfd.load_demos(path, **options)
            then(demos)
        except lfd.LfdError as error:
            options[error.hints[0].name] = error.hints[0].value
        else:
            return demos
    pytest.fail(f"The advice leads nowhere: {options}")


def cell(*items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def labelled_rows(path):
    rows = (";".join([n, *map(str, row)]) for n, row in zip("txy", TIMED.T, strict=True))
    path.write_text("Take 1\n" + "\n".join(rows).replace(".", ","))


FILES = {
    "unnamed_time.csv": lambda path: np.savetxt(path, TIMED, delimiter=","),
    "time_last.txt": lambda path: np.savetxt(path, np.c_[XY, T]),
    "foreign_time.csv": lambda path: np.savetxt(path, TIMED, header="aika a b", comments=""),
    "milliseconds.csv": lambda path: np.savetxt(path, np.c_[1000 * T, XY], delimiter=","),
    "counter.csv": lambda path: np.savetxt(path, np.c_[:101, XY], "%.12g", header="time x y"),
    "rows.csv": lambda path: np.savetxt(path, TIMED.T, delimiter=","),
    "labelled_rows.csv": labelled_rows,
    "rows.npy": lambda path: np.save(path, TIMED.T),
    "rate_is_period.npz": lambda path: np.savez(path, pos=XY, rate=0.01),
    "period_in_ms.npz": lambda path: np.savez(path, pos=XY, dt=10),
    "joined.mat": lambda path: savemat(path, {"Data": np.tile(XY.T, 2), "data": cell(XY.T, XY.T)}),
    "rows_of_one_signal.mat": lambda path: savemat(
        path, {"takes": cell(*[{"track": TIMED.T, "spare": 0 * TIMED.T}] * 2)}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_the_first_advice_gives_the_right_demos(tmp_path, name):
    FILES[name](tmp_path / name)

    for demo in follow_advice(tmp_path / name):
        assert_allclose(np.c_[demo.time, demo.position], TIMED, atol=1e-9)


def test_a_row_counter_is_not_advised_as_the_time(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.c_[:101, TIMED], delimiter=",")

    assert_allclose(follow_advice(tmp_path / "a.csv")[0].time, T)


def test_the_advice_works_as_a_command_shows_it(tmp_path, capsys):
    FILES["rows.csv"](tmp_path / "a.csv")
    words = ["fit", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.h5")]

    for advice in ("--transpose", "--time x0"):
        assert main(words) == 2
        assert advice in capsys.readouterr().err
        words += shlex.split(advice)
    assert main(words) == 0


def test_a_config_takes_transpose_and_quoted_numbers(tmp_path):
    FILES["rows.csv"](tmp_path / "a.csv")
    (tmp_path / "a.yaml").write_text(
        "demos: {source: a.csv, transpose: true, time: x0}\nplots: false\noutput: run\n"
        "reproductions: {slow: {duration: '4', limits: {velocity: \"5.0\"}, goal: {x1: '2'}}}"
    )

    assert main(["train", str(tmp_path / "a.yaml")]) == 0
    (slow,) = lfd.load_demos(tmp_path / "run" / "slow.csv")
    assert (slow.duration, slow.position[-1, 0]) == pytest.approx((4, 2))


def test_transpose_settles_a_matrix_that_looks_time_first(tmp_path):
    np.save(tmp_path / "a.npy", TIMED[::20].T)

    assert_allclose(
        lfd.load_demos(tmp_path / "a.npy", transpose=True, time="x0")[0].position, XY[::20]
    )


def test_a_hidden_marker_is_left_out_by_the_advice(tmp_path):
    table = np.c_[3 * T, XY, XY]
    table[35:60, 3:] = np.nan
    np.savetxt(tmp_path / "a.csv", table, header="time hand_x hand_y tip_x tip_y")

    assert_allclose(follow_advice(tmp_path / "a.csv", lfd.fit)[0].position, XY)


def test_the_qualisys_recording_fits_by_the_messages_alone():
    if "LFD_REAL_DATA" not in os.environ:
        pytest.skip("LFD_REAL_DATA is not set")
    path = Path(os.environ["LFD_REAL_DATA"], "qualisys", "recording.tsv")

    (demo,) = follow_advice(path, lfd.fit)
    assert (len(demo), len(demo.channels)) == (6000, 54)


@pytest.mark.parametrize("suffix", [".log", ".out", ""])
def test_a_folder_of_tables_under_another_suffix_is_read(tmp_path, suffix):
    for index in range(2):
        np.savetxt(tmp_path / f"run_{index}{suffix}", TIMED, header="time x y")

    assert [demo.channels for demo in lfd.load_demos(tmp_path)] == [("x", "y")] * 2


@pytest.mark.parametrize(
    ("environment", "prefix", "ordered"),
    [
        ({"env_name": "Lift", "type": 1}, "robot0_", True),
        ({"env_name": "Isaac-Lift-Cube-Franka-v0", "type": 2}, "", False),
        ({"env_name": "Isaac-Lift-Cube-Franka-v0"}, "robot0_", False),
        ({}, "", False),
    ],
)
def test_a_quaternions_order_is_claimed_only_for_a_known_writer(
    tmp_path, environment, prefix, ordered
):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[f"data/demo_0/obs/{prefix}eef_quat"] = np.c_[0 * M, np.cos(M), np.sin(M), 0 * M]
        file["data"].attrs["env_args"] = json.dumps(environment)

    (demo,) = lfd.load_demos(tmp_path / "a.h5", rate=20)
    assert [rotation.ordered for rotation in demo.layout.rotations] == [ordered]


@pytest.mark.parametrize(
    ("action", "loaded"),
    [(XY + 0.51, XY + 0.51), (np.gradient(XY, axis=0), XY + 0.5), (XY - XY[0] + 0.01, XY + 0.5)],
)
def test_actions_are_loaded_only_if_they_are_positions(tmp_path, action, loaded):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"observations/qpos": XY + 0.5, "action": action})

    assert_allclose(lfd.load_demos(tmp_path / "a.h5", rate=50)[0].position, loaded)


def test_a_tum_file_without_a_header_has_its_names(tmp_path):
    np.savetxt(tmp_path / "a.tum", np.c_[T, XY, M, 0 * XY, np.sin(M), np.cos(M)])

    assert lfd.load_demos(tmp_path / "a.tum").channels == ("x", "y", "z", "qx", "qy", "qz", "qw")


@pytest.mark.parametrize("container", [list, lambda names: cell(*names)])
def test_matlab_names_keep_their_letters(tmp_path, container):
    savemat(tmp_path / "a.mat", {"t": T, "q": XY, "joint_names": container(["θ1", "wrist"])})

    assert lfd.load_demos(tmp_path / "a.mat").channels == ("θ1", "wrist")


def test_a_matlab_object_is_named_with_the_way_to_export_it(tmp_path):
    series = MatlabObject(np.array([[(XY,)]], [("Data", object)]), "timeseries")
    savemat(tmp_path / "a.mat", {"pos": series})

    with pytest.raises(lfd.LfdError, match=r"timeseries.*plain matrices"):
        lfd.load_demos(tmp_path / "a.mat")


@pytest.mark.parametrize("name", ["a\nb", "a\rb", "a "])
def test_a_name_that_a_csv_would_lose_is_refused(tmp_path, name):
    demo = lfd.Trajectory(T, M, [name])

    with pytest.raises(lfd.LfdError, match="cannot keep"):
        lfd.save_demos(demo, tmp_path / "a.csv")
    lfd.save_demos(demo, tmp_path / "a.h5")
    assert lfd.load_demos(tmp_path / "a.h5").channels == (name,)


def test_a_zero_quaternion_does_not_spoil_the_plot(tmp_path):
    table = np.c_[T, XY, 0 * XY, np.sin(M), np.cos(M)]
    table[0, 1:] = 0
    np.savetxt(tmp_path / "a.csv", table, header="time x y qx qy qz qw")

    assert (
        main(
            [
                "fit",
                str(tmp_path / "a.csv"),
                "-o",
                str(tmp_path / "a.h5"),
                "--plot",
                str(tmp_path / "a.png"),
            ]
        )
        == 0
    )


def test_the_advice_for_a_spreadsheets_dates_is_their_unit(tmp_path):
    table = np.c_[45356.4 + 10 * T / 86_400, XY]
    np.savetxt(tmp_path / "a.csv", table, "%.12f", ",", header="time,x,y", comments="")
    with pytest.raises(lfd.LfdError, match="days") as refused:
        lfd.load_demos(tmp_path)

    (demo,) = lfd.load_demos(tmp_path, scale=refused.value.hints[0].value)
    assert demo.duration == pytest.approx(10, abs=1e-4)


def test_records_of_a_position_and_a_gripper_need_no_advice(tmp_path):
    records = [
        {"t": t, "pos": list(p), "gripper": int(t > 0.5)} for t, p in zip(T, XY, strict=True)
    ]
    (tmp_path / "a.json").write_text(json.dumps(records))

    assert_allclose(lfd.load_demos(tmp_path)[0].position, np.c_[XY, T > 0.5])
