"""What a person does on the page, as calls to the session."""

import numpy as np

from lfd.runs.sources import Source
from lfd.teach import Opened

EYE = (1.55, 0.3, 0.8)


def settle(session):
    while not session.arm.arrived:
        session.advance(0.1)


def drag(session, *places):
    """The gripper's ball, until the pointer is over each place."""
    for place in places:
        session.guide(tuple(place), (EYE, tuple(place)))
        settle(session)


def grip(session):
    session.toggle_gripper()
    settle(session)


def record(session, *places):
    session.start_take()
    drag(session, *places)
    return session.finish_take()


def record_pick_and_place(session):
    """In a hurry: the mouse never waits for the arm."""
    setup = session.state.setup
    session.start_take()
    for place in (setup.cube, setup.target):
        session.guide(place, (EYE, place))
        session.advance(0.1)
        session.toggle_gripper()
    session.guide(np.add(setup.target, [0, 0, 0.15]).tolist())
    return session.finish_take()


def play(session, after_a_second=lambda: None):
    session.play()
    session.advance(1.0)
    after_a_second()
    while session.playback:
        session.advance(0.2)
    return session.outcome


def reopen(session, path):
    session.open(Opened.read(Source.checked({"source": str(path)}, str)))


def path_of(session):
    return session.motion().points(np.linspace(0.0, 1.0, 2001))


def distance(session, place):
    return np.linalg.norm(path_of(session) - place, axis=1).min()


def drag_a_new_via(session, by=(0.03, 0.02, 0.04)):
    session.add_via()
    *earlier, via = session.state.setup.vias
    session.edit("vias", len(earlier), place=tuple(np.add(via.place, by)))
    return session.state.setup.vias[-1]
