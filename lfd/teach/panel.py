"""The buttons and fields. Each one only leaves an action in the event queue."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Protocol

import viser

from lfd.primitives.backends import BACKENDS
from lfd.teach import messages, view
from lfd.teach.events import EventQueue
from lfd.teach.server import LocalServer
from lfd.teach.session import RADIUS, Session
from lfd.teach.spaces import Point
from lfd.teach.view import Handle

Icon = viser.Icon
_QUIET = (62, 66, 74)
_METHODS = {learner.__name__: method for method, learner in BACKENDS.items()}


class Actions(Protocol):
    """What the widgets ask of the page."""

    events: EventQueue
    server: LocalServer
    session: Session

    def open(self, path: str, options: str = "") -> None: ...
    def guide(self, place: Point) -> None: ...
    def add_via(self) -> None: ...
    def leave_out(self) -> None: ...
    def save(self) -> None: ...
    def start_afresh(self) -> None: ...
    def toggle_film(self) -> None: ...
    def toggle_gripper(self) -> None: ...
    def toggle_obstacle(self) -> None: ...
    def toggle_take(self) -> None: ...


class Panel:
    """The widgets, and the handles in the view, kept in step with the session."""

    def __init__(self, page: Actions) -> None:
        self._page, self._session, self._gui = page, page.session, page.server.gui
        self._gui.main_panel.dock_right()
        self._gui.main_panel.set_width(340)
        self._message_box = self._gui.add_html("")
        with self._gui.add_folder("1  Show"):
            self._add_showing()
        with self._gui.add_folder("2  Learn"):
            self._add_learning()
        with self._gui.add_folder("3  Adapt") as self._adapting:
            self._add_adapting()
        with self._gui.add_folder("4  Use"):
            self._play = self._button("Play on the arm", Icon.PLAYER_PLAY, page.toggle_film)
            self._save = self._button("Save", Icon.DEVICE_FLOPPY, page.save)
        self._vias: dict[int, tuple[Handle, Any, Any, Any]] = {}
        self._ball: Handle | None = None
        self._grip = self._handle(
            "gripper", self._session.arm.target, page.guide, color=view.GRIP, radius=0.023
        )

    def refresh(self, shown: list[messages.Message], *, playing: bool, feasible: bool) -> None:
        """Show the session as it is. viser sends only what has changed."""
        session, model_state = self._session, self._session.model_state
        recording = bool(session.take)
        self._message_box.content = messages.render(shown)
        self._summary.content = messages.summary(model_state)
        self._record.label = "Finish the take" if recording else "Record a take"
        self._record.color = "red" if recording else None
        self._close.label = "Open the gripper" if session.arm.closed else "Close the gripper"
        self._play.label = "Stop" if playing else "Play on the arm"
        self._play.icon = Icon.PLAYER_STOP if playing else Icon.PLAYER_PLAY
        self._obstacle.label = "Remove the obstacle" if session.obstacle else "Add an obstacle"
        self._poses.visible = bool(model_state and model_state.of_joints)
        self._radius.visible = bool(session.obstacle)
        self._leave.disabled = self._afresh.disabled = recording or not model_state
        self._obstacle.disabled, self._add.disabled = not model_state, not feasible
        self._save.disabled = not feasible
        self._play.disabled = not playing and (recording or not feasible)
        self._grip.show(session.arm.target, visible=not playing)
        self._refresh_vias()
        self._refresh_obstacle()

    def refresh_choices(self) -> None:
        """Put back a choice that failed, or that the session has made itself."""
        model_state = self._session.model_state
        self._method.value = BACKENDS[self._session.method].__name__
        self._poses.value = bool(model_state and model_state.by_pose)

    def _add_showing(self) -> None:
        page, gui = self._page, self._gui
        self._record = self._button("Record a take", Icon.PLAYER_RECORD, page.toggle_take)
        self._close = self._button(
            "Close the gripper", Icon.HAND_GRAB, page.toggle_gripper, color=_QUIET
        )
        gui.add_command("Close or open the gripper", hotkey="G").on_trigger(
            self._posting(page.toggle_gripper)
        )
        self._leave = self._button(
            "Leave out the last demo", Icon.ARROW_BACK_UP, page.leave_out, color=_QUIET
        )
        with gui.add_folder("Open other demos", expand_by_default=False):
            path = gui.add_text("Path", "", hint="A file, a folder or a glob")
            options = gui.add_text("Options", "", hint="Such as: rate=100 channels=x,y,z")
            self._button("Open", Icon.FOLDER_OPEN, lambda: page.open(path.value, options.value))
            self._afresh = self._button("Start afresh", Icon.FILE, page.start_afresh, color=_QUIET)

    def _add_learning(self) -> None:
        session = self._session
        self._method: Any = self._gui.add_dropdown("Backend", list(_METHODS))
        self._poses: Any = self._gui.add_checkbox(
            "Tool pose", False, hint="Learn it in place of joints"
        )
        self._summary = self._gui.add_html("")
        self._watch(self._method, lambda name: session.choose(_METHODS[name]))
        self._watch(self._poses, session.learn_poses)

    def _add_adapting(self) -> None:
        page, session = self._page, self._session
        self._add = self._button("Add a via-point", Icon.MAP_PIN, page.add_via)
        self._obstacle = self._button("Add an obstacle", Icon.SPHERE, page.toggle_obstacle)
        self._radius: Any = self._gui.add_slider("Radius (m)", 0.01, 0.2, 0.005, RADIUS, marks=())
        self._watch(self._radius, lambda radius: session.move_obstacle(radius=radius), "radius")

    def _refresh_vias(self) -> None:
        pins = self._session.pins
        for number in self._vias.keys() - pins.keys():
            for part in reversed(self._vias.pop(number)):  # the label before its handle
                part.remove()
        for shown, (number, pin) in enumerate(pins.items(), 1):  # as errors count them
            if number not in self._vias:
                self._vias[number] = self._via_widgets(number)
            handle, label, slider, button = self._vias[number]
            handle.show(pin.place)
            label.text, slider.label = str(shown), f"Phase of {shown}"
            button.label = f"Remove via-point {shown}"

    def _via_widgets(self, number: int) -> tuple[Handle, Any, Any, Any]:
        session, name = self._session, f"via{number}"
        pin, move = session.pins[number], partial(session.move_via, number)
        handle = self._handle(name, pin.place, move, color=view.VIA, radius=0.017)
        label = self._page.server.scene.add_label(
            f"/{name}/label", "", position=(0.0, -0.025, 0.0), anchor="bottom-right"
        )
        with self._adapting:
            slider = self._gui.add_slider("", 0.0, 1.0, 0.01, pin.phase, marks=())
            remove = partial(session.remove_via, number)
            button = self._button("", Icon.X, remove, color=_QUIET)
        self._watch(slider, lambda phase: move(phase=phase), (name, "phase"))
        return handle, label, slider, button

    def _refresh_obstacle(self) -> None:
        ball = self._session.obstacle
        if ball and not self._ball:
            look = {"color": view.OBSTACLE, "radius": ball.radius}
            self._ball = self._handle("obstacle", ball.place, self._session.move_obstacle, **look)
            self._radius.value = ball.radius
        elif ball and self._ball:
            self._ball.show(ball.place, radius=ball.radius)
        elif self._ball:
            self._ball.remove()
            self._ball = None

    def _handle(self, name: str, place: Any, move: Callable[[Any], object], **look: Any) -> Handle:
        def moved(to: Any) -> None:
            self._page.events.put(partial(move, to), name)

        model_state = self._session.model_state
        flat = bool(model_state and model_state.space.flat) and name != "gripper"
        return Handle(self._page.server, f"/{name}", place, moved, flat=flat, **look)

    def _button(self, label: str, icon: Any, action: Callable[[], object], **look: Any) -> Any:
        button = self._gui.add_button(label, icon=icon, **look)
        button.on_click(self._posting(action))
        return button

    def _posting(self, action: Callable[[], object]) -> Callable[[Any], Any]:
        async def post(_: object) -> None:
            self._page.events.put(action)

        return post

    def _watch(self, field: Any, change: Callable[[Any], object], key: Hashable = None) -> None:
        async def post(event: viser.GuiEvent[Any]) -> None:
            if event.client:  # and not the echo of our own assignment
                self._page.events.put(partial(change, field.value), key)

        field.on_update(post)
