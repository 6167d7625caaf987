"""The page's loop: do what the browser asked for, let the arm move, and draw the result."""

from __future__ import annotations

import shlex
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import viser

from lfd.errors import LfdError, LfdWarning
from lfd.motion import Demonstrations
from lfd.runs.config import overridden
from lfd.runs.schema import dotted
from lfd.runs.sources import Source
from lfd.teach.arm import TICK, Film, bodies
from lfd.teach.events import EventQueue
from lfd.teach.messages import Message
from lfd.teach.model_state import ModelState
from lfd.teach.panel import Panel
from lfd.teach.server import LocalServer
from lfd.teach.session import Session
from lfd.teach.spaces import Point
from lfd.teach.view import View

_FRAME, _IDLE = 1 / 40, 0.25  # seconds between two steps, while the arm moves and while not
_LONGEST_STEP = 1.0  # seconds; a computer that slept does not make up for it
_LAST_FRAME = 1.0  # seconds for which a film's end stays in view
_BEGIN = "Press Record a take, then drag the green ball on the gripper. G closes and opens it."
_ADAPT = "Click the orange path to add a via-point, and drag it. More takes make a better skill."


class Page:
    """A session in the browser. The thread that calls ``run`` or ``step`` does all of the work.

    Args:
        port: The first to try; 0 for any that is free.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session, self.events, self.server = session, EventQueue(), LocalServer(port)
        self._view, self._panel = View(self.server, session.arm.sim.model), Panel(self)
        self._said: list[Message] = []
        self._problems: list[Message] = []
        self._drawn: tuple[ModelState | None, object] = (None, None)
        self._film: tuple[Film, float] | None = None
        self._then = time.monotonic()
        self.server.scene.on_click()(self._clicked)
        self._view.face(session.model_state)
        self._panel.refresh_choices()
        self.step(0.0)

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Serve until Ctrl-C, or until the function says so."""
        while not until():
            self.step(_FRAME if self._film or self.session.busy else _IDLE)

    def step(self, timeout: float) -> None:
        """Wait so long for the browser, act, and draw once however many events have come."""
        actions, now = self.events.take(timeout), time.monotonic()
        if actions:
            self._said = []
        if self.session.busy:
            with _reported(self._said):
                self.session.advance(min(now - self._then, _LONGEST_STEP))
        self._then = now
        for action in actions:
            with _reported(self._said):
                action()
        with self.server.atomic():
            if actions:
                self._panel.refresh_choices()
            self._draw()
        self.server.flush()

    def close(self) -> None:
        """Keep the take that is being recorded, and stop serving."""
        try:
            self.session.close()
        finally:
            self.server.stop()

    def open(self, path: str, options: str = "") -> None:
        """Open demos; ``options`` are arguments of ``load_demos``, such as ``rate=100``."""
        if not (path := path.strip().strip("\"'")):
            raise LfdError("Type the path of a file, a folder or a glob first.")
        try:
            data = overridden({}, shlex.split(options)) | {"source": path}
        except (ValueError, LfdError) as error:
            raise LfdError(f"Options read like rate=100 channels=x,y,z, not {options}.") from error
        self.show(Source.checked(data, lambda keys: dotted(keys) or "Options").load())

    def show(self, demos: Demonstrations | None) -> None:
        """Start again from these demos."""
        self.session.open(demos)
        self._view.face(self.session.model_state)
        self._film = None

    def start_afresh(self) -> None:
        """Start again with no demos."""
        self.show(None)

    def toggle_take(self) -> None:
        """Start a take, or finish it."""
        self._film = None
        if not self.session.take:
            self.session.start_take()
        else:
            self._say(f"The take is kept as {self.session.finish_take()}.")

    def toggle_gripper(self) -> None:
        """Close the gripper, or open it."""
        self.session.arm.closed = not self.session.arm.closed

    def guide(self, place: Point) -> None:
        """Have the gripper follow the mouse."""
        self.session.arm.aim(place)

    def leave_out(self) -> None:
        """Learn without the last demo."""
        kept = self.session.leave_out_last()
        self._say(f"The take is kept as {kept}." if kept else "Its file is left as it is.")

    def add_via(self) -> None:
        """Add a via-point where the path is freest."""
        self.session.add_via()

    def toggle_obstacle(self) -> None:
        """Add the obstacle, or remove it."""
        (self.session.remove_obstacle if self.session.obstacle else self.session.add_obstacle)()

    def toggle_film(self) -> None:
        """Play the motion on the arm, or stop."""
        if self._film:
            self._film = None
            return
        film = self.session.play()
        self._film = film, time.monotonic()
        if film.trouble:
            raise LfdError(film.trouble)
        self._say(f"The simulated arm tracks it within {1000 * film.tracking_error:.1f} mrad.")

    def save(self) -> None:
        """Save to a new folder, and say how to use it."""
        config = shlex.quote(str(self.session.save() / "config.yaml"))
        self._say(f"Saved the demos, the model and the motion. To repeat it:\nlfd train {config}")

    def _clicked(self, event: viser.SceneClickEvent) -> None:
        self.events.put(partial(self._pin_under, event.ray_origin, event.ray_direction))

    def _pin_under(self, origin: Point, direction: Point) -> None:
        if self.session.model_state and not self.session.take and not self._infeasible:
            phase = self.session.phase_under(origin, direction)
            if phase is not None:
                self.session.add_via(phase)

    @property
    def _infeasible(self) -> bool:
        return any(message.kind == "error" for message in self._problems)

    def _say(self, text: str) -> None:
        self._said.append(Message("note", text))

    def _draw(self) -> None:
        session = self.session
        model_state, request = session.model_state, (tuple(session.pins.values()), session.obstacle)
        if model_state is not self._drawn[0]:
            with _reported(self._said):
                self._view.show_model_state(model_state)
        if (model_state, request) != self._drawn:
            self._drawn, self._problems, line = (model_state, request), [], None
            with _reported(self._problems):
                line = model_state.line(session.motion()) if model_state else None
            self._view.show_motion(line)
        self._draw_arm()
        feasible = bool(model_state) and not self._infeasible
        self._panel.refresh(self._messages(), playing=bool(self._film), feasible=feasible)

    def _draw_arm(self) -> None:
        poses = bodies(self.session.arm.sim)
        if self._film:
            frames, elapsed = self._film[0].frames, time.monotonic() - self._film[1]
            poses = frames[min(int(elapsed / TICK), len(frames) - 1)]
            if elapsed > TICK * len(frames) + _LAST_FRAME:
                self._film = None
        self._view.show_arm(poses)
        self._view.show_trail(self.session.take.trail if self.session.take else [])

    def _messages(self) -> list[Message]:
        messages = [*self._said, *self._problems]
        if take := self.session.take:
            messages.append(Message("note", f"Recording: {take.duration:.0f} s. Drag the gripper."))
        return messages or [Message("note", _ADAPT if self.session.model_state else _BEGIN)]


@contextmanager
def _reported(messages: list[Message]) -> Iterator[None]:
    """Errors and warnings go to the page, and the session lives on."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LfdWarning)
        try:
            yield
        except (LfdError, OSError) as error:
            messages.append(Message("error", str(error)))
        except Exception as error:
            messages.append(Message("error", f"A fault in lfd, worth reporting: {error!r}"))
    messages += [Message("warning", str(w.message)) for w in caught if w.category is LfdWarning]
