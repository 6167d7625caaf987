"""A model file gives back exactly what was saved, or says what is wrong with it."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import lfd
from lfd import LfdError
from tests.scenes import reaches, scene
from tests.synthetic import T
from tests.tasks import PICK, PLACE, acts

SAMPLE = Path(__file__).with_name("model_v1.h5")
FAR = scene(np.random.default_rng(0), 3, far=5)


def full_skill(method):
    """Synthetic: full poses, a gripper, two frames, and three demos over and three under."""
    demos, scenes = reaches(3, oriented=True)
    for index, demo in enumerate(demos):
        position = np.c_[demo.position, T > 0.6]
        position[:, 2] += (0.4 if index < 3 else -0.4) * np.sin(np.pi * T) ** 2
        demos[index] = lfd.Trajectory(demo.time, position, [*demo.channels, "gripper"])
    return lfd.fit(demos, method, frames=scenes)


def assert_same(loaded, skill):
    assert type(loaded) is type(skill)
    assert loaded.layout == skill.layout
    assert np.array_equal(loaded.mode_weights, skill.mode_weights)
    assert [mode.members for mode in loaded.modes] == [mode.members for mode in skill.modes]
    for ours, theirs in zip(*(lfd.sample(each, 4, rng=0) for each in (loaded, skill)), strict=True):
        assert np.array_equal(ours.time, theirs.time)
        assert np.array_equal(ours.position, theirs.position)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "skill.h5"
    lfd.save_primitive(full_skill("promp"), path)
    return path.read_bytes()


@pytest.fixture
def path(saved, tmp_path):
    (tmp_path / "skill.h5").write_bytes(saved)
    return tmp_path / "skill.h5"


def test_poses_switches_modes_and_frames_round_trip(method, path):
    skill = full_skill(method)
    lfd.save_primitive(skill, path)
    loaded = lfd.load_primitive(path)

    assert len(loaded.modes) == 2
    assert loaded.likeliest.choices == skill.likeliest.choices
    assert_same(loaded, skill)
    assert_same(lfd.place(loaded, FAR), lfd.place(skill, FAR))


OPERATIONS = {
    "place": lambda skill: lfd.place(skill, FAR),
    "condition": lambda skill: lfd.condition(skill, lfd.ViaPoint(time=1, velocity={"x": 1.0})),
    "blend": lambda skill: lfd.blend([skill, lfd.place(skill, FAR)], [[1, 0], [0, 1]]),
    "chain": lambda skill: lfd.chain([skill, skill]),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_result_of_any_operation_round_trips(path, operation):
    skill = OPERATIONS[operation](lfd.load_primitive(path))
    lfd.save_primitive(skill, path)

    assert_same(lfd.load_primitive(path), skill)


def test_a_placed_skill_can_be_placed_again_after_loading(path):
    skill = lfd.load_primitive(path)
    lfd.save_primitive(lfd.place(skill, FAR), path)
    back = lfd.place(lfd.load_primitive(path), {}).predict(T).mean

    assert back == pytest.approx(lfd.place(skill, {}).predict(T).mean, abs=1e-12)
    assert back == pytest.approx(skill.predict(T).mean, abs=1e-7)  # a rotation is projected anew


@pytest.mark.parametrize("share", [0.0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_reported(path, saved, share):
    path.write_bytes(saved[: int(share * len(saved))])
    with pytest.raises(LfdError, match="damaged"):
        lfd.load_primitive(path)


def test_a_newer_version_asks_for_an_upgrade(path):
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 3
    with pytest.raises(LfdError, match="Upgrade"):
        lfd.load_primitive(path)


def test_other_files_are_not_taken_for_models(path):
    lfd.save_demos(reaches(2)[0], path)
    with pytest.raises(LfdError, match="not an lfd model"):
        lfd.load_primitive(path)
    path.write_text("time,x\n0,1\n")
    with pytest.raises(LfdError, match="not an lfd model"):
        lfd.load_primitive(path)
    with pytest.raises(LfdError, match="no file"):
        lfd.load_primitive(path.parent)


@pytest.mark.parametrize("name", ["modes", "modes/0/mean", "modes/1/frames", "modes/0/frames/home"])
def test_a_link_to_another_file_is_not_followed(path, saved, name):
    path.with_name("other.h5").write_bytes(saved)
    with h5py.File(path, "r+") as file:
        del file[name]
        file[name] = h5py.ExternalLink(str(path.with_name("other.h5")), name)
    with pytest.raises(LfdError, match="link"):
        lfd.load_primitive(path)


def test_an_unknown_backend_opens_as_a_plain_primitive(path):
    with h5py.File(path, "r+") as file:
        rewrite(file, "json", json.loads(file["json"][()].tobytes()) | {"method": "mine"})

    assert type(lfd.load_primitive(path)) is lfd.MovementPrimitive


def test_a_flipped_byte_is_reported_or_changes_nothing(path, saved):
    skill, rng = lfd.load_primitive(path), np.random.default_rng(0)
    for place in [*rng.integers(4096, size=25), *rng.integers(len(saved), size=25)]:
        path.write_bytes(saved[:place] + bytes([saved[place] ^ 0x55]) + saved[place + 1 :])
        try:
            assert_same(lfd.load_primitive(path), skill)
        except LfdError:
            continue


def rewrite(file, name, value):
    del file[name]
    text = isinstance(value, dict)
    file[name] = np.frombuffer(json.dumps(value).encode(), np.uint8) if text else value


def spoiled(value, rng):
    if isinstance(value, dict) and value:
        key = rng.choice(list(value))
        return value | {key: spoiled(value[key], rng)}
    odd = [None, -1, 99, 0.5, "text", [], [[1]], {}, True]
    if isinstance(value, np.ndarray):
        odd = [
            0 * value,
            -value,
            value * np.nan,
            value.ravel()[:-1],
            value.T,
            value[..., :0],
            1.0,
            "text",
        ]
    return odd[rng.integers(len(odd))]


def test_edited_contents_give_a_usable_model_or_an_error(path, saved):
    rng, names = np.random.default_rng(0), []
    with h5py.File(path) as file:
        file.visititems(lambda name, item: names.append(name) if hasattr(item, "shape") else None)
    n_usable = 0
    for name in rng.choice(names + 6 * [name for name in names if name.endswith("json")], 60):
        path.write_bytes(saved)
        with h5py.File(path, "r+") as file:
            value = file[name][()]
            value = json.loads(value.tobytes()) if name.endswith("json") else value
            rewrite(file, name, spoiled(value, rng))
        try:
            motion = lfd.reproduce(lfd.place(lfd.load_primitive(path), FAR), goal={"x": 1.0})
        except LfdError:
            continue
        assert np.isfinite(motion.position).all(), name
        n_usable += 1
    assert n_usable >= 3


def test_a_stored_file_of_version_1_still_opens():
    """It holds ``full_skill("promp")``; what is expected here follows from how that is built."""
    skill = lfd.load_primitive(SAMPLE)
    motion = lfd.reproduce(lfd.place(skill, FAR))

    assert isinstance(skill, lfd.ProMP)
    assert skill.channels == ("x", "y", "z", "qx", "qy", "qz", "qw", "gripper")
    assert [mode.members for mode in skill.modes] == [(0, 1, 2), (3, 4, 5)]
    assert [np.sign(mode.predict(0.5).mean[0, 2]) for mode in skill.modes] == [1, -1]
    assert list(skill.likeliest.framing.frames) == ["start", "target"]
    assert skill.duration == pytest.approx(2.0, rel=0.1)
    assert skill.predict([0, 0.5, 0.7, 1]).mean[:, -1].tolist() == [0, 0, 1, 1]
    assert 0.001 < skill.predict(0.5).std[0, 1] < 0.1
    assert skill.weight_mean.size == 6 * skill.basis(0.5).size
    assert motion.position[-1, :3] == pytest.approx(FAR["target"].origin, abs=0.01)
    assert abs(motion.position[-1, 3:7] @ FAR["target"].quaternion) > 0.9999


def test_a_conditioned_file_of_version_1_predicts_what_it_did_and_keeps_its_via_points():
    """0.1.0 conditioned the five reaches on a timed position, and on a position with a velocity."""
    skill = lfd.load_primitive(SAMPLE.with_name("conditioned_v1.h5"))
    prediction, pins = skill.predict([0.25, 0.6]), skill.likeliest.pins

    assert prediction.mean[:, 0] == pytest.approx([0.17258423, 0.73330033], abs=1e-8)
    assert prediction.std[:, 0] == pytest.approx([0.03845102, 0.01532605], abs=1e-8)
    assert pins.phase == pytest.approx([0.5, 0.75, 0.75])
    assert pins.derivative.tolist() == [0, 0, 1]
    assert pins.value[:2] == pytest.approx([0.6, 0.9])
    assert pins.timed.all()


def test_a_stored_file_of_version_2_still_opens():
    """It holds the synthetic ``task()`` of three demos, conditioned on z = 0.3 at 3.5 s."""
    skill = lfd.load_primitive(SAMPLE.with_name("model_v2.h5"))

    motion = lfd.reproduce(skill, start={"z": 0.1})

    assert [each.kind for each in skill.keypoints if each.holds] == ["grasp", "release"]
    assert not skill.likeliest.basis.is_even
    assert skill.likeliest.pins.timed.tolist() == [True]
    assert motion.position[350, 2] == pytest.approx(0.3)
    assert acts(motion) == pytest.approx(np.array([PICK, PLACE]), abs=0.002)
    assert acts(lfd.sample(skill, 1, rng=0)[0]) == pytest.approx(acts(motion), abs=0.005)
