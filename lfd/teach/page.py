"""The page's loop: do what the browser asked for, let the arm move, and draw the result."""

from __future__ import annotations

import re
import shlex
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import viser

from lfd.errors import LfdError, LfdWarning
from lfd.runs.config_files import overridden
from lfd.runs.schema import dotted
from lfd.runs.sources import Source
from lfd.teach.event_queue import EventQueue
from lfd.teach.guide import next_step
from lfd.teach.messages import Message, MessageBoard
from lfd.teach.model_state import ModelState
from lfd.teach.panel import Panel
from lfd.teach.server import LocalServer
from lfd.teach.session import Session
from lfd.teach.storage import Demo, Opened
from lfd.teach.view import View

_FRAME, _IDLE = 1 / 40, 0.25  # seconds between two steps, while the arm moves and while not
_LONGEST_STEP = 0.25  # seconds; a computer that cannot keep up slows the arm, and still answers


class Page:
    """A session in the browser. The thread that calls ``run`` or ``step`` does all of the work.

    Args:
        port: The first to try; 0 for any that is free.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session, self.events, self.server = session, EventQueue(), LocalServer(port)
        self._view, self._panel = View(self.server, session.cell), Panel(self)
        self._board = MessageBoard(self.server)
        self._said: list[Message] = []
        self._problems: list[Message] = []
        self._drawn: tuple[ModelState | None, object] = (None, None)
        self._picked: Demo | None = None
        self._is_feasible = False
        self._then = time.monotonic()
        self.server.scene.on_click()(self._clicked)
        self._view.face(session.state.model)
        self.step(0.0)

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Serve until Ctrl-C, or until the function says so."""
        while not until():
            self.step(_FRAME if self.session.busy else _IDLE)

    def step(self, timeout: float) -> None:
        """Wait so long for the browser, act, and draw once however many events have come."""
        actions, now = self.events.take(timeout), time.monotonic()
        if any(action != self.session.end_drag for action in actions):
            self._said = []
        if self.session.busy:
            with _reported(self._said):
                self.session.advance(min(now - self._then, _LONGEST_STEP))
        self._then = now
        for action in actions:
            with _reported(self._said):
                action()
        with self.server.atomic():
            self._draw()
        self.server.flush()

    def close(self) -> None:
        """Keep the take that is being recorded, and stop serving."""
        try:
            self.session.close()
        finally:
            self.server.stop()

    def open(self, path: str, options: str = "") -> None:
        """Open demos or a skill; ``options`` are those of ``load_demos``, such as ``rate=100``."""
        if not (path := path.strip().strip("\"'")):
            raise LfdError("Type the path of a file, a folder or a glob first.")
        try:
            data = overridden({}, shlex.split(options)) | {"source": path}
        except (ValueError, LfdError) as error:
            raise LfdError(f"Options read like rate=100 channels=x,y,z, not {options}.") from error
        self.show(Opened.read(Source.checked(data, lambda keys: dotted(keys) or "Options")))

    def show(self, opened: Opened) -> None:
        """Start again, from these demos or from none."""
        had_demos = bool(self.session.state.demos)
        self.session.open(opened)
        self._view.face(self.session.state.model)
        self._pick(None)
        if had_demos:
            self._say("Undo brings back what was open, with its via-points and obstacles.")

    def pick_out(self, index: int) -> None:
        """Draw one demo in a colour of its own, or no longer."""
        for demo in self.session.state.demos[index : index + 1]:
            is_shown = self._picked and self._picked.trajectory is demo.trajectory
            self._pick(None if is_shown else demo)
            if not is_shown:
                self._say(f"The pink line is {demo.name}, of {demo.trajectory.duration:.1f} s.")

    def toggle_take(self) -> None:
        """Start a take, or finish it."""
        self._pick(None)
        if not self.session.take:
            self.session.start_take()
        else:
            self._say(f"The take is kept as {self.session.finish_take()}.")

    def save(self) -> None:
        """Save to a new folder, and say how to use it."""
        config = shlex.quote(str(self.session.save() / "config.yaml"))
        self._say(f"Saved the demos, the model and the motion. To repeat it: lfd train {config}")

    def _clicked(self, event: viser.SceneClickEvent) -> None:
        self.events.put(partial(self.session.click, event.ray_origin, event.ray_direction))

    def _pick(self, demo: Demo | None) -> None:
        self._picked, space = demo, self.session.state.space
        self._view.show_demo(space.line(demo.trajectory, self.session.cell) if demo else None)

    def _say(self, text: str) -> None:
        self._said.append(Message("note", text))

    def _draw(self) -> None:
        session, model = self.session, self.session.state.model
        if model is not self._drawn[0]:
            with _reported(self._said):
                self._view.show_model(model)
        if (model, session.state.setup) != self._drawn:
            self._drawn, self._problems, motion = (model, session.state.setup), [], None
            with _reported(self._problems, "No motion can do this"):
                motion = session.motion() if model else None
            self._view.show_motion(motion)
            self._is_feasible = bool(motion)
        self._view.show_arm(session.cell.bodies())
        self._view.show_trail(session.take.trail if session.take else [])
        self._panel.refresh(feasible=self._is_feasible)
        self._board.show([next_step(session), *self._outcome(), *self._problems, *self._said])

    def _outcome(self) -> list[Message]:
        if not (outcome := self.session.outcome):
            return []
        if outcome.success:
            return [Message("success", outcome.text, "It worked")]
        return [Message("error", outcome.text, "It did not work")]


@contextmanager
def _reported(messages: list[Message], title: str = "") -> Iterator[None]:
    """Errors and warnings go to the page, and the session lives on."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LfdWarning)
        try:
            yield
        except (LfdError, OSError) as error:
            messages.append(Message("error", str(error), title))
        except Exception as error:
            messages.append(Message("error", f"A fault in lfd, worth reporting: {error!r}"))
    messages += [
        Message("warning", _without_advice(each.message))
        for each in caught
        if isinstance(each.message, LfdWarning)
    ]


def _without_advice(warning: LfdWarning) -> str:
    """Without the sentences that name an option which the page's Options field does not take."""
    foreign = [str(hint) for hint in warning.hints if hint.name not in Source.model_fields]
    sentences = re.split(r"(?<=\.) ", str(warning))
    kept = [each for each in sentences[1:] if not any(hint in each for hint in foreign)]
    return " ".join([sentences[0], *kept])
