import copy
import random
from contextlib import suppress

import pytest

from lfd import LfdError
from lfd.runs import load_config, train
from lfd.safe_yaml import read_yaml

TEXT = """\
demos:
  source: demos
model:
  method: promp
reproductions:
  higher:
    duration: 4
    via:
      - {phase: 0.5, position: {z: 4e-1}}
output: out
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "run.yaml").write_text(TEXT)
    return tmp_path / "run.yaml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("duration", "duratoin", "line 7, reproductions.higher.duratoin: .*mean 'duration'"),
        ("position", "postion", r"line 9, reproductions.higher.via.0.postion: .*mean 'position'"),
        ("model:", "modle:", "line 3, modle: .*mean 'model'"),
        ("method: promp", "method: prom", "line 4, model.method: .*mean 'promp'"),
        ("method: promp", "metod: gp", "line 4, model.metod: .*mean 'method'"),
        ("method: promp", "n_bassis: 9", "line 4, model.n_bassis: .*mean 'n_basis'"),
        ("method: promp", "n_basis: true", "line 3, model: n_basis must be a whole number"),
        ("output: out", "model: {}", "line 10: duplicate key 'model', first on line 3"),
        ("duration: 4", "duration: true", "line 7, .*valid number, not True"),
        ("duration: 4", "duration: -4", "line 7, .*greater than"),
        ("duration: 4", "duration: .nan", "line 7"),
        ("duration: 4", "formats: [mcp]", "line 7, .*mean 'mcap'"),
        ("duration: 4", "current: [0, 0, 0]", "line 7, .*needs limits"),
        ("duration: 4", "limits: missing.urdf", "line 7, .*missing.urdf"),
        ("duration: 4", "limits: {velocity: }", "line 7, .*velocity: This limit has no value"),
        ("duration: 4", "formats: bag", "line 7, .*ROS format needs limits"),
        ("duration: 4", "obstacles: [{center: [0, 0, 0]}]", "line 7, .*center and radius"),
        ("phase: 0.5", "phase: 50", "line 9, .*from 0 to 1"),
        ("4e-1", "0,4", "line 9, .*decimal point"),
        ("source: demos", "rate: 5", "line 1, demos: The key 'source' is missing"),
        ("higher", "Model", "line 6, .*Model.png is also another result's"),
        (TEXT, "", "is not a config"),
    ],
)
def test_a_mistake_is_named_with_its_place_before_any_work(config, old, new, message):
    config.write_text(TEXT.replace(old, new))

    with pytest.raises(LfdError, match=message):
        train(config)
    assert list(config.parent.iterdir()) == [config]


def test_several_mistakes_are_reported_at_once(config):
    config.write_text(TEXT.replace("promp", "x").replace("phase", "faze"))

    with pytest.raises(LfdError, match=r"line 4.*\n.*line 9"):
        load_config(config)


def test_paths_are_relative_to_where_they_were_written(config, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    loaded = load_config("../run.yaml", ["output=here"])

    assert loaded.demos.source == [str(tmp_path / "demos")]
    assert loaded.output == str(tmp_path / "elsewhere" / "here")


def test_overrides_reach_into_mappings_and_lists(config):
    overrides = ["reproductions.higher.via.0.position.z=1e-3", "reproductions.new.goal=[1, 2]"]

    loaded = load_config(config, [*overrides, "demos.channels=*_x", "model.n_basis=9"])

    assert loaded.reproductions["higher"].via[0].position == {"z": 0.001}
    assert loaded.reproductions["new"].goal == [1, 2]
    assert loaded.demos.channels == ["*_x"]
    assert dict(loaded.model)["n_basis"] == 9


def test_an_override_leaves_an_aliased_twin_alone(config):
    config.write_text("demos: d\nreproductions: {a: &a {duration: 1}, b: *a}")

    loaded = load_config(config, ["reproductions.b.duration=2"])

    assert [each.duration for each in loaded.reproductions.values()] == [1, 2]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.metod=gp", "--set model.metod: .*mean 'method'"),
        ("gp", "key=value"),
        ("reproductions.higher.via.7.phase=1", "there is no '7'"),
    ],
)
def test_a_mistaken_override_is_blamed_rather_than_the_file(config, override, message):
    with pytest.raises(LfdError, match=message):
        load_config(config, [override])


ODD = [
    None,
    True,
    0,
    -1,
    1e-300,
    1e300,
    10**400,
    float("nan"),
    "",
    "x",
    "\0",
    "~nobody/x",
    "a" * 300,
]
ODD += [[], {}, [[1]], [None], {"x": None}, {"x": "y"}, {"z": 1e300}, [1, 2, 3], ["x", "x"]]
FULL = {
    "via": [{"phase": 0.5, "position": {"z": 0.4}, "velocity": {"z": 0}, "std": 0.01}],
    "goal": {"x": 0.5},
    "rate": 20,
    "limits": {"velocity": 1, "acceleration": 5, "upper": {"z": 1}},
    "obstacles": [{"center": [1, 1, 1], "radius": 0.1}],
    "current": [0.4, -0.2, 0.2],
    "stiffness": {"low": 1, "high": 2},
    "formats": ["h5"],
}


def places(data):
    """Every container and key in nested data."""
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def test_any_value_anywhere_gives_a_result_or_our_error(write_config):
    valid = read_yaml(write_config(model={"method": "promp"}, reproductions={"all": FULL}))
    train(write_config(**valid))
    rng, n_run = random.Random(0), 0

    for _ in range(80):
        data = copy.deepcopy(valid)
        container, key = rng.choice(list(places(data)))
        container[key] = rng.choice(ODD)
        with suppress(LfdError):
            train(write_config(**data | {"output": "out", "plots": False}))
            n_run += 1
    assert n_run > 3


def test_any_damage_to_the_text_gives_a_config_or_our_error(config):
    rng, n_read = random.Random(0), 0
    pieces = [*"{}[]:,-&*!|>'\"#%?\t\n ", "!!set ", "!!binary ", "<<: ", "&a ", "*a", "---\n"]

    for _ in range(500):
        text = list(TEXT)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        config.write_text("".join(text))
        with suppress(LfdError):
            load_config(config)
            n_read += 1
    assert n_read > 10
