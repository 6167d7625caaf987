"""Remedies are spelled as the user would type them: as options, or as keys of a config."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest

from lfd.cli import option_syntax
from lfd.cli.hints import as_keys, as_options
from lfd.errors import InPython, LfdError, Option
from lfd.safe_yaml import parse_yaml


@pytest.fixture(autouse=True)
def _recordings(tmp_path):
    np.save(tmp_path / "a.npy", np.linspace([0, 0], [1, 2], 50))
    (tmp_path / "ms.csv").write_text("time,x\n" + "".join(f"{10 * n},{n}\n" for n in range(50)))


@pytest.mark.parametrize(
    "line", ["inspect a.npy", "compare a.npy", "recognize -o r.h5 --class a.npy"]
)
def test_every_command_asks_for_an_option(run, line):
    assert "e.g. --rate 100, or name the column with --time." in run(line, code=2)


def test_a_config_is_asked_for_a_key(run):
    Path("a.yaml").write_text("demos: a.npy")

    assert "e.g. rate: 100," in run("train a.yaml", code=2)
    run("train a.yaml --set demos.rate=100 plots=false")


def test_a_remedy_works_as_it_is_shown(run):
    shown = run("inspect ms.csv", code=2)

    assert "100 Hz" in run("inspect ms.csv " + shown.split("e.g. ")[1].split(" for ")[0])


def test_the_way_to_a_ros_trajectory_is_shown_without_python(run):
    export = "reproduce a.h5 -o goal.yaml --limits velocity=1"

    run("fit a.npy --rate 10 -o a.h5")
    assert "--names" in run(export, code=2)
    run("fit a.npy --rate 10 -o a.h5 --names a,b")
    assert "--limits velocity=VALUE,acceleration=VALUE" in run(export, code=2)


@pytest.mark.parametrize("spell", [as_options, as_keys])
def test_the_users_own_words_stay(spell):
    text = "The file 'e.g. rate=3' has no column tool= or Limits(a)."

    assert spell(LfdError(text)) == text


@pytest.mark.parametrize(
    "value", [{"time": 0.001}, {"a b c": "euler degrees"}, {'$x it\'s "y"': "plain", "on": "null"}]
)
def test_a_shown_value_reads_back_as_itself(value):
    error = LfdError(Option("kinds", value))
    flag, *words = shlex.split(as_options(error))

    assert option_syntax.settings(words, flag) == value
    assert parse_yaml(as_keys(error), "config") == {"kinds": value}


def test_hints_survive_a_wrapping_error_and_a_worker_process():
    inner = LfdError("Give ", Option("rate", 50), InPython(" or resample()"), ".")
    error = pickle.loads(pickle.dumps(LfdError("Class a: ", inner)))

    assert str(error) == "Class a: Give rate=50 or resample()."
    assert as_options(error) == "Class a: Give --rate 50."
