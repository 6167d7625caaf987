"""Whatever a file holds, loading gives finite demos or an ``LfdError``; and not always the error.

``LFD_FUZZ_ROUNDS`` makes the run longer.
"""

import json
import os
import random
from contextlib import suppress

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import lfd

pytestmark = pytest.mark.filterwarnings("ignore::lfd.errors.LfdWarning")

ROUNDS = int(os.environ.get("LFD_FUZZ_ROUNDS", "100"))
ROWS = "".join(f"{step},{step // 4},{step / 7:.3f},{step % 3}.5\n" for step in range(8))
TABLES = [
    f"time,demo,x,y\n{ROWS}",
    f"Title\nsec;nsec;x;y\ns;ns;m;m\n{ROWS.replace(',', ';').replace('.', ',')}",
    f"# t a b c\n{ROWS.replace(',', ' ')}",
    f"Trajectories\n100\n,,A,\nFrame,Sub Frame,X,Y\n,,mm,mm\n{ROWS}",
    f",Type,Bone,Bone\n,Name,a,a\n,,Rotation,Position\nFrame,Time,X,X\n{ROWS}",
    f"%time,field.header.stamp,field.name0,field.position0\n{ROWS}",
    "date,x\n2024-01-02 10:00:00,1\n2024-01-02 10:00:01,2\n2024-01-02 10:00:02,\n",
]
SCRAPS = [*",;\t \n\r\"'#%.-e0\0", "", "nan", "inf", "1e999", "9" * 30, "x", "time", "é", "\n\n"]
KEYS = "t time sec nsec dt fps pos q x name names position demo demo_1 demo_2 0 1 action".split()  # noqa: SIM905
OPTIONS = [{}, {"rate": 10}, {"channels": "*", "rate": 10}, {"channels": "x"}, {"time": "x0"}]
OPTIONS += [{"transpose": True, "rate": 10}, {"channels": "!x", "rate": 10}]


def check(path, rng):
    """Whether the file loads."""
    try:
        demos = lfd.load_demos(path, **rng.choice(OPTIONS))
    except lfd.LfdError:
        return False
    assert all(np.isfinite(d.position).all() and (np.diff(d.time) > 0).all() for d in demos)
    return True


def mutated(data, scraps, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        data = data[:start] + rng.choice(scraps) + data[start + rng.choice([0, 1, 1, 1, 5, 999]) :]
    return data


def array(rng):
    shape = [rng.choice([0, 1, 2, 3, 5, 5, 5]) for _ in range(rng.randint(0, 3))]
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    return np.where(values == rng.randrange(9), rng.choice([np.nan, np.inf, 0, 1e300]), values)


def tree(rng, depth=0):
    kind = rng.randrange(6) if 0 < depth < 4 else rng.choice([3] if depth else [0, 0, 1])
    if kind == 0:
        return {rng.choice(KEYS): tree(rng, depth + 1) for _ in range(rng.randint(0, 4))}
    if kind == 1:
        model = tree(rng, depth + 1)
        return [model if rng.random() < 0.8 else tree(rng, depth + 1) for _ in range(5)]
    if kind == 2:
        return rng.choice([None, True, "a", ["a", "b"], 10**400, -1, []])
    return array(rng).tolist()


def test_mutated_tables(tmp_path):
    rng, n_loaded = random.Random(0), 0
    for _ in range(5 * ROUNDS):
        (tmp_path / "a.csv").write_bytes(mutated(rng.choice(TABLES), SCRAPS, rng).encode())
        n_loaded += check(tmp_path / "a.csv", rng)
    assert n_loaded > 0.08 * 5 * ROUNDS


def test_damage_to_one_row_is_refused_or_leaves_the_other_rows_as_they_were(tmp_path):
    rng, n_loaded = random.Random(3), 0
    rows = [f"{step / 10},{step**2 / 7:.3f},{-step / 3:.3f}\n" for step in range(12)]
    for _ in range(2 * ROUNDS):
        at = rng.randrange(2, 10)
        damaged = mutated(rows[at][:-1], SCRAPS, rng) + "\n"
        (tmp_path / "a.csv").write_text(
            "".join(["time,x,y\n", *rows[:at], damaged, *rows[at + 1 :]])
        )
        with suppress(lfd.LfdError):
            (demo,) = lfd.load_demos(tmp_path / "a.csv")
            got = {tuple(row) for row in np.c_[demo.time, demo.position].tolist()}
            assert {tuple(map(float, row.split(","))) for row in rows[:at] + rows[at + 1 :]} <= got
            n_loaded += 1
    assert n_loaded > 0.05 * 2 * ROUNDS


def test_random_json_and_yaml(tmp_path):
    rng, n_loaded = random.Random(1), 0
    for _ in range(3 * ROUNDS):
        (tmp_path / "a.json").write_text(json.dumps(tree(rng)))
        n_loaded += check(tmp_path / "a.json", rng)
    for _ in range(ROUNDS // 2):
        (tmp_path / "a.yaml").write_text(json.dumps({"points": tree(rng)}))
        n_loaded += check(tmp_path / "a.yaml", rng)
    assert n_loaded > 0.03 * 3.5 * ROUNDS


def write(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".mat":
        savemat(path, {"log": {name.replace("/", "_"): a for name, a in arrays.items()}})
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".mat"])
def test_random_and_damaged_arrays(tmp_path, suffix):
    rng, path, n_loaded = random.Random(2), tmp_path / f"a{suffix}", 0
    for _ in range(ROUNDS):
        groups = ["", "", "demo_3/", "demo_4/", "obs/"]
        write(path, {rng.choice(groups) + rng.choice(KEYS[:14]): array(rng) for _ in range(3)})
        n_loaded += check(path, rng)
        path.write_bytes(mutated(path.read_bytes(), [b"\0", b"\xff", b"\x07", b"a"], rng))
        check(path, rng)
    assert n_loaded > 0.05 * ROUNDS
