"""A step that repeats, through the commands and a config."""

import shutil

import pytest
from scipy.signal import find_peaks

import lfd
from tests.cli.conftest import ROOT


def reaches(file):
    y = lfd.load_demos(file)[0].position[:, 1]
    return y[find_peaks(y, height=0.05)[0]]


def test_the_shipped_wipe_takes_cycles_as_options_and_as_keys(run, tmp_path):
    for folder in ("demos_data/wipe", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    run("train configs/wipe.yaml")
    run("reproduce runs/wipe/model.h5 --cycles 3 --period 0.8 --via cycle=2,y=0.14 -o three.csv")

    assert "Cycles: 5" in run("inspect runs/wipe/model.h5")
    assert reaches("runs/wipe/thorough.csv") == pytest.approx([0.1] * 20, abs=0.005)
    assert reaches("runs/wipe/wider.csv") == pytest.approx([0.15] * 5, abs=0.005)
    assert reaches("three.csv") == pytest.approx([0.1, 0.14, 0.1], abs=0.005)
    assert "for ever" in run("reproduce runs/wipe/model.h5 --cycles inf -o m.csv", code=2)
