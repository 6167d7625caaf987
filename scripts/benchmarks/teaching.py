"""From a drag event leaving the browser to the new path arriving there, over the real socket.

The browser's own painting is not included: that is one frame of its graphics card.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import viser
import zstandard
from websockets.sync.client import ClientConnection, connect

import lfd
from lfd.teach import Opened, Session
from scripts.benchmarks.harness import Row
from tests.teach.browser import serving
from tests.teach.gestures import record_pick_and_place

BUDGET, N_DRAGS = 0.05, 60
DATA = Path(__file__).parents[2] / "demos_data"
CAMERA = {
    "type": "ViewerCameraMessage",
    "wxyz": (1, 0, 0, 0),
    "position": (1.55, 0.3, 0.8),
    "look_at": (0.38, 0, 0.26),
    "up_direction": (0, 0, 1),
    "fov": 1.0,
    "near": 0.1,
    "far": 10.0,
    "image_height": 600,
    "image_width": 800,
}
DRAG = {
    "type": "SceneNodeDragMessage",
    "instance_index": None,
    "start_screen_pos": (0.5, 0.5),
    "end_screen_pos": (0.5, 0.5),
    "button": "left",
    "modifier": None,
    "owner": "",
}


def run() -> Iterator[Row]:
    """Each row is the 95th percentile of a drag that goes once round a circle."""
    yield drag("letter", "vias1", n_vias=1)
    yield drag("pick_place", "vias1", n_vias=1)
    yield drag("pick_place", "vias1", n_vias=8)
    yield drag("arm_pick_place", "vias1", n_vias=1, n_obstacles=1)
    yield drag("arm_pick_place", "obstacles1", n_obstacles=1)
    yield drag("a take", "cube", n_obstacles=1)
    yield drag("a take", "obstacles1", n_obstacles=3)


def drag(demos: str, handle: str, *, n_vias: int = 0, n_obstacles: int = 0) -> Row:
    """Move one handle, twenty times a second as viser's page does."""
    with tempfile.TemporaryDirectory() as folder:
        session = Session(folder)
        if demos == "a take":
            record_pick_and_place(session)
        else:
            session.open(Opened.of(lfd.load_demos(DATA / demos)))
        for _ in range(n_vias):
            session.add_via()
        for index in range(n_obstacles):  # one in the path's way, and the others near the arm
            session.add_obstacle()
            if index:
                session.edit("obstacles", index, place=(0.2, 0.3 * (-1) ** index, 0.3))
        setup = session.state.setup
        start = setup.cube if handle == "cube" else getattr(setup, handle[:-1])[0].place
        turn = np.linspace(0.0, 2 * np.pi, N_DRAGS + 1)[1:]
        places = start + 0.02 * np.column_stack([0 * turn, 1 - np.cos(turn), np.sin(turn)])
        with serving(session) as page, closing(visit(page.server.url)) as socket:
            redraw(socket, handle, "start", start, np.add(start, 0.001).tolist())
            times = [redraw(socket, handle, "update", start, place) for place in places.tolist()]
        session.motion()  # a refusal would be no redraw
    what = {"vias1": "a via-point", "obstacles1": "an obstacle", "cube": "the cube"}[handle]
    size = f"{demos}, {n_vias} via, {n_obstacles} obstacles"
    note = f"median {1e3 * np.median(times):.1f} ms, worst {1e3 * max(times):.1f} ms"
    return Row(f"drag {what}", size, np.percentile(times, 95), "the budget", BUDGET, 1.0, note)


def visit(url: str) -> ClientConnection:
    """A socket that has introduced itself as the page does, and has been sent the scene."""
    protocol = f"viser-v{viser.__version__}"
    socket = connect(url.replace("http", "ws"), origin=url, subprotocols=[protocol], proxy=None)
    socket.send(msgspec.msgpack.encode(CAMERA))
    wait_for(socket, "type", "ReplayDoneMessage")
    return socket


def redraw(socket: ClientConnection, handle: str, phase: str, start: Any, place: Any) -> float:
    """Seconds until the motion's new points arrive."""
    event = DRAG | {"name": f"/{handle}/shape", "phase": phase}
    time.sleep(0.05)
    began = time.perf_counter()
    socket.send(msgspec.msgpack.encode(event | {"start_position": start, "end_position": place}))
    wait_for(socket, "name", "/motion")
    return time.perf_counter() - began


def wait_for(socket: ClientConnection, key: str, value: str) -> None:
    """Read frames, each two lengths and then compressed MessagePack, until a message matches."""
    while True:
        frame = socket.recv(timeout=10)
        packed = frame[16 : 16 + int.from_bytes(frame[8:16], "little")]
        messages = msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]
        if any(message.get(key) == value for message in messages):
            return
