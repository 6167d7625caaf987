import pytest
from numpy.testing import assert_array_equal

import lfd
from lfd.loaders import find_files, signals

TABLE = "time,x,y\n0,1,2\n1,3,4\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_columns_are_matched_by_name_before_they_are_renamed(tmp_path):
    write(tmp_path, {"a.csv": TABLE, "b.csv": "y,time,x\n2,0,1\n4,1,3\n"})
    first, second = lfd.load_demos(tmp_path, names=["u", "v"])
    assert second.channels == ("u", "v")
    assert_array_equal(first.position, second.position)


def test_a_missing_column_is_an_error_that_names_the_file(tmp_path):
    write(tmp_path, {"a.csv": TABLE, "b.csv": "time,x\n0,1\n1,3\n"})
    with pytest.raises(lfd.LfdError, match=r"b.csv has the channels x, but a.csv has x, y"):
        lfd.load_demos(tmp_path)
    with pytest.raises(lfd.LfdError, match=r"b.csv: Unknown channel 'y'"):
        lfd.load_demos(tmp_path, channels=["x", "y"])


@pytest.mark.filterwarnings("error")
def test_bad_cells_in_an_unused_column_are_harmless(load_text):
    (demo,) = load_text("time,X,y,z\n0,1,nan,1\n1,2,,oops\n", channels="x")
    assert demo.channels == ("x",)


def test_numbered_files_come_in_natural_order(tmp_path):
    names = ["demo.csv", "demo_2.csv", "demo_10.csv"]
    write(tmp_path, dict.fromkeys(names, TABLE))
    for source in (tmp_path, tmp_path / "demo*"):
        assert [demo.source for demo in lfd.load_demos(source)] == names
    assert [d.source for d in lfd.load_demos([tmp_path / n for n in names[::-1]])] == names[::-1]


def test_other_files_in_a_folder_are_not_demos(tmp_path):
    unread = {"README.txt": "1 2", "LICENSE": "", ".take.csv": "", "~$a.csv": "", "plot.png": ""}
    read = {"setup.txt": "take 1 was bad\ntake 2 is fine\n", "arm.json": '{"home": [0, 1]}'}
    write(tmp_path, {"a.csv": TABLE, "run.yaml": "model: promp", **unread, **read})
    with pytest.warns(lfd.LfdWarning, match="passed over"):
        assert [demo.source for demo in lfd.load_demos(tmp_path)] == ["a.csv"]
    assert {file.name for file in find_files(tmp_path)} == {"a.csv", "run.yaml", *read}


def test_a_folder_of_one_subfolder_a_take_is_searched(tmp_path):
    write(tmp_path, {"take [1]/log.csv": TABLE, "take [2]/log.csv": TABLE})
    assert [d.source for d in lfd.load_demos(tmp_path)] == ["take [1]/log.csv", "take [2]/log.csv"]
    assert len(lfd.load_demos(tmp_path / "take [1]" / "*.csv")) == 1


def test_scale_and_kinds_go_by_the_final_names(load_text):
    (demo,) = load_text(TABLE, names={"y": "grip"}, scale={"x": 10}, kinds={"gr*": "switch"})
    assert_array_equal(demo.position, [[10, 2], [30, 4]])
    assert demo.kinds == {"x": "plain", "grip": "switch"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": "xx"}, "Did you mean 'x'"),
        ({"channels": [0]}, "takes names"),
        ({"channels": []}, "takes names"),
        ({"names": ["a"]}, "1 names for the 2 channels"),
        ({"time": "clock"}, "no time column 'clock'"),
        ({"rate": 0}, "positive"),
        ({"scale": {"q": 2}}, "Unknown channel"),
    ],
)
def test_a_bad_option_is_explained(load_text, options, message):
    with pytest.raises(lfd.LfdError, match=message):
        load_text(TABLE, **options)


@pytest.mark.parametrize(
    ("source", "message"),
    [("gone.csv", "no file"), ("*.csv", "no file"), (".", "no recordings"), ("a.pkl", "format")],
)
def test_a_source_without_recordings_is_explained(tmp_path, source, message):
    write(tmp_path, {"a.pkl": "data"})
    with pytest.raises(lfd.LfdError, match=message):
        lfd.load_demos(tmp_path / source)


def test_the_size_limit_covers_all_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "MAX_BYTES", 100)
    write(tmp_path, {f"{index}.csv": TABLE for index in range(4)})
    with pytest.raises(lfd.LfdError, match=r"3.csv.*past the limit"):
        lfd.load_demos(tmp_path)
