"""The commands and configs that compare, recognize and complete."""

import csv
import json
from pathlib import Path

import pytest

import lfd

pytestmark = pytest.mark.usefixtures("_examples")
LETTER, PICK = "demos_data/letter", "demos_data/pick_place"


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_compare_ranks_and_draws(run):
    shown = run(f"compare {LETTER} -m promp,gp --set n_basis=4 --no-align --no-textbook")

    rows = table("runs/compare/compare.csv")
    assert [row["method"] for row in rows] == ["gp", "promp"]
    assert float(rows[0]["error"]) == lfd.evaluate(lfd.load_demos(LETTER), "gp", align=False).error
    assert shown.splitlines()[1].split()[:2] == ["1", "gp"]
    assert Path("runs/compare/compare.png").stat().st_size


def test_compare_takes_a_config_and_says_when_one_demo_cannot_rank(run):
    shown = run(f"compare configs/gmr.yaml -m gmr --set demos={LETTER}/*_1.csv -o one.svg")

    assert "none to hold out" in shown
    assert Path("one.svg").exists()


def test_compare_writes_only_the_files_that_are_named(run):
    run(f"compare {LETTER}/*_[12].csv --method dmp -o scores.csv")

    assert [row["method"] for row in table("scores.csv")] == ["dmp", "dmp textbook"]
    assert not Path("runs").exists()


def test_a_run_chooses_its_method_scores_it_and_completes(run):
    run("train configs/completion.yaml --set plots=false")

    metrics = json.loads(Path("runs/completion/metrics.json").read_text())
    assert metrics["scores"]["method"] == metrics["model"]["method"]
    assert metrics["scores"]["n_folds"] == 5
    assert 0.85 < metrics["scores"]["coverage"] <= 1
    assert 0.3 < metrics["completions"]["sixth"]["phase"] < 0.6
    assert lfd.load_demos("runs/completion/sixth.csv").channels == ("x", "y", "z")


def test_complete_continues_a_recording(run):
    run(f"fit {PICK}/*_[1-5].csv -o skill.h5")

    run(f"complete skill.h5 {PICK}/synthetic_6.csv --channels y,z --until 2 -o r.csv --plot r.png")

    rest, truth = lfd.load_demos("r.csv")[0], lfd.load_demos(f"{PICK}/synthetic_6.csv")[0]
    assert rest.position[0, 1:] == pytest.approx(truth.position[100, 1:], abs=1e-9)
    assert rest.position[-1] == pytest.approx(truth.position[-1], abs=0.03)
    assert Path("r.png").exists()


def test_recognize_learns_saves_and_rejects(run):
    run(f"recognize --classes $x^$={LETTER} --channels x,y -o letters.h5")

    shown = run(f"recognize {LETTER}/*_1.csv {PICK}/*_1.csv --model letters.h5 --channels x,y")

    assert [line.split()[1] for line in shown.splitlines()] == ["label", "$x^$", "None"]


def test_recognize_takes_a_config(run):
    config = Path("configs/recognition/two_skills.yaml")
    config.write_text(config.read_text().replace("  letter:", "  =$x^$:"))

    run(f"recognize {config}")

    labels = [row["label"] for row in table("runs/recognition/recognition.csv")]
    assert labels == ["pick_place"] * 2 + ["'=$x^$"] * 2
    assert lfd.Recognizer.load("runs/recognition/recognizer.h5").labels[0] == "pick_place"
    assert Path("runs/recognition/recognition.png").exists()


def test_the_shipped_sweep_runs(run):
    shown = run("sweep configs/sweeps/backends.yaml -j 1 --set methods=[dmp,gmr] plots=false")

    assert "8 cells, 0 done before, 0 failed" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"compare {LETTER} -m gp --set n_basis=9", "None of gp has the option n_basis"),
        (f"compare {LETTER} -m dmp -o {LETTER}", "read as demos"),
        ("compare configs/gp.yaml --rate 10", "says how its recordings are read"),
        (f"recognize {LETTER}", "either classes"),
        (f"recognize --classes {LETTER}", "Name the motions"),
        (f"recognize --classes {LETTER} -o {LETTER}/synthetic_1.csv", "is an input"),
        (f"recognize {LETTER} --classes {LETTER} --until 0.001", "only one sample"),
        (f"complete none.h5 {LETTER} -o rest.csv", "no file none.h5"),
        (f"complete none.h5 {LETTER} -o rest.csv --output-rate 0", "--output-rate"),
        ("sweep configs/gp.yaml", "Run it with: lfd train configs/gp.yaml"),
        ("train configs/sweeps/backends.yaml", "Run it with: lfd sweep"),
        ("fit configs/gp.yaml -o a.h5", "Run it with: lfd train"),
        ("train configs/gp.yaml --set method=gp", "It belongs under model"),
        (f"compare {LETTER} --plot a.jpg", "picture format"),
    ],
)
def test_a_mistake_exits_with_one_message(run, line, message):
    assert message in run(line, code=2)
