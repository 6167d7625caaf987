"""Long takes, keypoints and misfits through the commands."""

import lfd
from tests.preprocessing.motions import PICK_AND_PLACE, takes
from tests.preprocessing.test_split import join


def test_a_long_take_is_counted_plotted_and_split(run, tmp_path):
    lfd.save_trajectory(join(takes([PICK_AND_PLACE] * 4)), "long.csv")
    (tmp_path / "run.yaml").write_text("demos: {source: long.csv, split: true}\n")

    assert "--split" in run("inspect long.csv --plot cuts.png")
    assert (tmp_path / "cuts.png").stat().st_size > 10_000
    assert "grasp at" in run("inspect run.yaml")
    assert "looks like 4 demos" in run("fit long.csv -o skill.h5")
    assert "from 4 demos" in run("fit long.csv --split -o skill.h5")
    assert "release" in run("inspect skill.h5")


def test_keypoints_and_misfits_have_their_options(run):
    for demo in takes([PICK_AND_PLACE] * 3 + [PICK_AND_PLACE[:2]]):
        lfd.save_trajectory(demo, demo.source)

    shown = run("fit take_*.csv --keypoints grasp,dwell=0.95 -o skill.h5")

    assert "--keep-all" in shown
    assert "from 3 of 4 demos" in shown
    assert [each.kind for each in lfd.load_primitive("skill.h5").keypoints] == ["grasp", "dwell"]
    assert "from 4 demos" in run("fit take_*.csv --keep-all -o skill.h5")
    assert "Did you mean" in run("fit take_*.csv --keypoints grap -o skill.h5", code=2)
