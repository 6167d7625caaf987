from pathlib import Path

import pytest

import lfd
from lfd.teach import Opened, Session

DATA = Path(__file__).parents[2] / "demos_data"


@pytest.fixture(scope="session")
def examples():
    found = {n: lfd.load_demos(DATA / n)[:3] for n in ("pick_place", "letter", "arm_pick_place")}
    return found | {"millimetres": found["pick_place"].scale(1000)}


@pytest.fixture
def session(tmp_path):
    session = Session(tmp_path / "taught")
    yield session
    session.close()


@pytest.fixture
def reaching(session, examples):
    session.open(Opened.of(examples["pick_place"]))
    return session
