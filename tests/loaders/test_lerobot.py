import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lfd
from lfd.loaders import find_files

STATE = np.cumsum(np.random.default_rng(0).normal(size=(60, 2)), axis=0)


def dataset(root, action, state_names, action_names):
    (root / "meta").mkdir()
    (root / "data" / "chunk-000").mkdir(parents=True)
    features = {"observation.state": {"names": state_names}, "action": {"names": action_names}}
    (root / "meta" / "info.json").write_text(json.dumps({"fps": 10, "features": features}))
    columns = {
        "observation.state": STATE.tolist(),
        "observation.image": [{"bytes": b"png", "path": "a"}] * 60,
        "action": pa.array(action.tolist(), pa.list_(pa.float64(), 2)),
        "episode_index": np.repeat([0, 1], 30),
        "timestamp": np.tile(np.arange(30, dtype=np.float32) / 10, 2),
    }
    pq.write_table(pa.table(columns), root / "data" / "chunk-000" / "file-000.parquet")
    return root


@pytest.mark.parametrize(
    "names", [["a", "b"], [["a", "b"]], {"motors": ["a", "b"]}, {"b": 1, "a": 0}, None]
)
def test_episodes_give_the_commands_under_every_form_of_names(tmp_path, names):
    first, second = lfd.load_demos(dataset(tmp_path, STATE + 0.5, names, names))
    assert first.channels == (("a", "b") if names else ("x0", "x1"))
    assert_array_equal(second.position, STATE[30:] + 0.5)
    assert_allclose(second.time, np.arange(30) / 10, atol=1e-6)


@pytest.mark.parametrize("names", [(["a", "b"], ["dx", "dy"]), (None, None)])
def test_the_state_is_loaded_where_actions_command_something_else(tmp_path, names):
    demos = lfd.load_demos(dataset(tmp_path, np.gradient(STATE, axis=0), *names))
    assert_array_equal(demos[0].position, STATE[:30])


def test_one_data_file_is_read_with_its_datasets_description(tmp_path):
    root = dataset(tmp_path, STATE + 0.5, ["a", "b"], ["a", "b"])
    file = root / "data" / "chunk-000" / "file-000.parquet"
    assert_array_equal(lfd.load_demos(file, channels="b")[0].position, STATE[:30, 1:] + 0.5)
    assert_array_equal(lfd.load_demos(file, channels="observation.state")[0].position, STATE[:30])
    assert set(find_files(root)) == set(find_files(file)) == {file, root / "meta" / "info.json"}


def test_plain_parquet_is_a_table(tmp_path):
    stamps = np.datetime64("2024-03-04T10:00") + np.arange(60) * np.timedelta64(10, "ms")
    pq.write_table(pa.table({"time": stamps, "x": STATE[:, 0]}), tmp_path / "a.parquet")
    (demo,) = lfd.load_demos(tmp_path / "a.parquet")
    assert (demo.channels, demo.duration) == (("x",), pytest.approx(0.59))


def takes(*names):
    time = np.linspace(0, 1, 51)
    ramps = [np.outer(time**2, np.arange(1, len(names) + 1)) + offset for offset in (0, 1)]
    return [lfd.Trajectory(time, ramp, names) for ramp in ramps]


def test_a_saved_dataset_has_states_actions_and_objects(tmp_path):
    demos = takes("cup_x", "cup_y", "elbow", "wrist", "sent_wrist")
    lfd.save_demos(demos, tmp_path / "set", task="Lift the cup")
    info = json.loads((tmp_path / "set/meta/info.json").read_text())
    frames = pq.read_table(tmp_path / "set/data/chunk-000/file-000.parquet").to_pydict()
    episodes = pq.read_table(tmp_path / "set/meta/episodes").to_pydict()
    stats = json.loads((tmp_path / "set/meta/stats.json").read_text())
    values = demos[1].position

    assert (info["codebase_version"], info["fps"], info["total_frames"]) == ("v3.0", 50, 102)
    assert (episodes["dataset_from_index"], episodes["tasks"][0]) == ([0, 51], ["Lift the cup"])
    assert np.array(frames["observation.environment_state"][51:]) == pytest.approx(values[:, :2])
    assert np.array(frames["observation.state"][51:]) == pytest.approx(values[:, 2:4])
    assert np.array(frames["action"][51:-1]) == pytest.approx(np.c_[values[1:, 2], values[:-1, 4]])
    assert frames["action"][50][0] == frames["observation.state"][50][0]
    assert stats["observation.state"]["max"] == pytest.approx([4, 5])


@pytest.mark.parametrize("names", [["a"], ["cup_x", "cup_y", "elbow", "wrist", "sent_wrist"]])
def test_a_saved_dataset_loads_back(tmp_path, names):
    demos = [demo.with_kinds({names[0]: "gripper"}) for demo in takes(*names)]
    lfd.save_demos(demos[:1], tmp_path / "set")
    lfd.save_demos(demos, tmp_path / "set", rate=25)

    for loaded, demo in zip(lfd.load_demos(tmp_path / "set"), demos, strict=True):
        assert (loaded.channels, loaded.duration, loaded.layout.grippers) == (
            demo.channels,
            1,
            (0,),
        )
        assert loaded.position == pytest.approx(demo.position[::2])


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    with pytest.raises(lfd.LfdError, match="not overwritten"):
        lfd.save_demos(takes("a"), tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
