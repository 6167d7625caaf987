"""The buttons, fields and handles. Each one only leaves an action in the event queue."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, Protocol

import viser

from lfd.primitives.backends import BACKENDS
from lfd.teach import messages, view
from lfd.teach.event_queue import EventQueue
from lfd.teach.guide import gripper_label
from lfd.teach.handles import BallHandle, Drag, Handle
from lfd.teach.playback import TARGET_RADIUS
from lfd.teach.server import LocalServer
from lfd.teach.session import Session
from lfd.teach.storage import Opened
from lfd.teach.workcell import HALF_CUBE, as_point

Icon = viser.Icon
_QUIET = (62, 66, 74)
_METHODS = {learner.__name__: method for method, learner in BACKENDS.items()}
_N_ROWS = 8  # demos that are listed at once


class Actions(Protocol):
    """What the widgets ask of the page."""

    events: EventQueue
    server: LocalServer
    session: Session

    def open(self, path: str, options: str = "") -> None: ...
    def pick_out(self, index: int) -> None: ...
    def save(self) -> None: ...
    def show(self, opened: Opened) -> None: ...
    def toggle_take(self) -> None: ...


class Item(NamedTuple):
    """The widgets of a via-point or an obstacle."""

    handle: BallHandle
    slider: Any
    button: Any


class Panel:
    """The widgets, and the handles in the view, kept in step with the session."""

    def __init__(self, page: Actions) -> None:
        self._page, self._session = page, page.session
        self._gui, self._scene = page.server.gui, page.server.scene
        self._gui.main_panel.dock_right()
        self._gui.main_panel.set_width(340)
        self._undo = self._button("Undo", Icon.ARROW_BACK_UP, page.session.undo, color=_QUIET)
        with self._gui.add_folder("1  Show"):
            self._add_showing()
        with self._gui.add_folder("2  Learn"):
            # Buttons, since a drop-down list would keep the focus, and with it the key G.
            self._method = self._gui.add_button_group("", list(_METHODS))
            self._method.on_click(self._posting(self._choose))
            self._summary = self._gui.add_html("")
        with self._gui.add_folder("3  Use"):
            self._play = self._button("Play on the arm", Icon.PLAYER_PLAY, self._toggle_playback)
            self._save = self._button("Save", Icon.DEVICE_FLOPPY, page.save)
        with self._gui.add_folder("4  Adapt") as self._adapting:
            self._gui.add_html(messages.legend())
            self._add_via = self._button("Add a via-point", Icon.MAP_PIN, page.session.add_via)
            self._add_ball = self._button("Add an obstacle", Icon.SPHERE, page.session.add_obstacle)
        self._items: dict[str, list[Item]] = {"vias": [], "obstacles": []}
        self._flat, self._listed = False, list[tuple[int, str, bool]]()
        self._add_handles()

    def refresh(self, *, feasible: bool) -> None:
        """Show the session as it is. viser sends only what has changed."""
        session, state = self._session, self._session.state
        recording, playing = bool(session.take), bool(session.playback)
        self._method.label = f"Backend: {BACKENDS[state.method].__name__}"
        self._summary.content = messages.summary(state.model)
        self._record.label = "Finish the take" if recording else "Record a take"
        self._record.color = "red" if recording else None
        self._close.label = (
            "Open the gripper (G)" if session.arm.closed else "Close the gripper (G)"
        )
        self._play.label = "Stop" if playing else "Play on the arm"
        self._play.icon = Icon.PLAYER_STOP if playing else Icon.PLAYER_PLAY
        self._undo.disabled = recording or not session.history
        self._afresh.disabled = recording or not state.demos
        self._add_via.disabled = self._add_ball.disabled = self._save.disabled = not feasible
        self._play.disabled = not playing and (recording or not feasible)
        self._refresh_demos()
        self._refresh_handles()
        self._refresh_items()

    def _choose(self) -> None:
        self._session.choose(_METHODS[self._method.value])

    def _add_showing(self) -> None:
        page, gui, toggle_gripper = self._page, self._gui, self._session.toggle_gripper
        self._record = self._button("Record a take", Icon.PLAYER_RECORD, page.toggle_take)
        self._close = self._button("", Icon.HAND_GRAB, toggle_gripper, color=_QUIET)
        command = gui.add_command("Close or open the gripper", hotkey="G")
        command.on_trigger(self._posting(toggle_gripper))
        with gui.add_folder(None) as self._list:
            self._first: Any = gui.add_number("List from", 1, min=1, step=1, visible=False)
        self._watch(self._first, lambda _: None)
        self._rows: list[Any] = []
        with gui.add_form("Open other demos", expand_by_default=False) as form:
            path = gui.add_text("Path", "", hint="Recordings, takes, or a saved skill")
            options = gui.add_text("Options", "", hint="Such as: rate=100 channels=x,y,z")

            def open_path() -> None:
                page.open(path.value, options.value)

            form.on_submit(self._posting(open_path))
            self._button("Open", Icon.FOLDER_OPEN, open_path)
            afresh = partial(page.show, Opened())
            self._afresh = self._button("Start afresh", Icon.FILE, afresh, color=_QUIET)

    def _toggle_playback(self) -> None:
        (self._session.stop if self._session.playback else self._session.play)()

    def _refresh_demos(self) -> None:
        demos = self._session.state.demos
        self._first.visible = len(demos) > _N_ROWS
        first = max(min(int(self._first.value or 1) - 1, len(demos) - _N_ROWS), 0)
        listed = [(n, d.name, d.used) for n, d in enumerate(demos[first:][:_N_ROWS], first)]
        if listed == self._listed:
            return
        for row in self._rows:
            row.remove()
        with self._list:
            self._rows, self._listed = [self._add_row(*each) for each in listed], listed

    def _add_row(self, index: int, name: str, used: bool) -> Any:
        """A double click repeats its row's action, which changes nothing more."""
        label = messages.plain(name) + ("" if used else " (left out)")
        row = self._gui.add_button_group(label, ["Show", "Leave out" if used else "Put back"])

        async def post(_: object) -> None:
            show = partial(self._page.pick_out, index)
            use = partial(self._session.use_demo, index, not used)
            self._page.events.put(show if row.value == "Show" else use)

        row.on_click(post)
        return row

    def _add_handles(self) -> None:
        scene, session = self._scene, self._session
        guide = self._dragging("gripper", lambda drag: session.guide(drag.place, drag.sight))
        self._grip = BallHandle(
            scene, "/gripper", guide, color=view.GRIP, radius=0.034, opacity=0.45
        )
        self._objects = {}
        for name in ("cube", "target"):
            move = self._dragging(name, partial(self._move_object, name))
            self._objects[name] = Handle(scene, f"/{name}", move, level=True)
        around = [2.3 * HALF_CUBE] * 3
        self._objects["cube"].add_shape(
            scene.add_box, dimensions=around, color=view.DEMO, opacity=0.1
        )
        self._objects["target"].add_shape(
            scene.add_cylinder, radius=TARGET_RADIUS + HALF_CUBE, height=0.002, color=view.TARGET,
            opacity=0.6, position=(0.0, 0.0, 0.001 - HALF_CUBE),
        )  # fmt: skip

    def _move_object(self, name: str, drag: Drag) -> None:
        self._session.move_object(name, drag.place)

    def _refresh_handles(self) -> None:
        session, cell = self._session, self._session.cell
        self._grip.ball.color = view.VIA if cell.holding else view.GRIP
        self._grip.show(session.arm.target, gripper_label(session), visible=not session.playback)
        is_free = not (session.take or cell.holding or (cell.at_cube and not session.playback))
        self._objects["cube"].show(as_point(cell.cube), visible=session.can_grip and is_free)
        self._objects["target"].show(session.state.setup.target, visible=session.can_grip)

    def _refresh_items(self) -> None:
        state = self._session.state
        for kind, items in self._items.items():
            values = getattr(state.setup, kind) if state.model else ()
            while len(items) > (len(values) if state.space.flat == self._flat else 0):
                for part in items.pop():
                    part.remove()
            items += [self._add_item(kind, index) for index in range(len(items), len(values))]
            for number, (item, each) in enumerate(zip(items, values, strict=True), 1):
                if kind == "vias":
                    item.slider.value, label = each.phase, f"{number}"
                else:
                    item.slider.value = item.handle.ball.radius = each.radius
                    label = f"obstacle {number}"
                item.handle.show(each.place, label)
        self._flat = state.space.flat

    def _add_item(self, kind: str, index: int) -> Item:
        session, name, number = self._session, f"{kind}{index + 1}", index + 1
        edit = partial(session.edit, kind, index)
        if kind == "vias":
            noun, field, color, span = "via-point", "phase", view.VIA, (0.0, 1.0, 0.001)
        else:
            noun, field, color, span = "obstacle", "radius", view.OBSTACLE, (0.01, 0.2, 0.005)
        move = self._dragging(name, lambda drag: edit(place=drag.place))
        level = session.state.space.flat
        handle = BallHandle(self._scene, f"/{name}", move, level=level, color=color, radius=0.017)
        with self._adapting:
            slider = self._gui.add_slider(f"{field.title()} of {number}", *span, span[0], marks=())
            remove = partial(session.remove, kind, index)
            button = self._button(f"Remove {noun} {number}", Icon.X, remove, color=_QUIET)
        self._watch(slider, lambda value: edit(**{field: float(value)}), (name, field))
        return Item(handle, slider, button)

    def _dragging(self, key: str, move: Callable[[Drag], object]) -> Callable[[Drag], None]:
        def post(drag: Drag) -> None:
            self._page.events.put(partial(move, drag), key)
            if drag.ended:
                self._page.events.put(self._session.end_drag)

        return post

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
