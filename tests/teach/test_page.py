import signal
import subprocess
import sys
from functools import partial
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import viser
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import lfd
from lfd.cli import main
from lfd.teach.events import EventQueue
from lfd.teach.messages import Message, render
from tests.teach.browser import CHROMIUM, serving, until, visiting

MARKUP = "<b id=bold>*a*</b> {1+1}"


def test_a_drag_keeps_only_its_latest_position_but_never_passes_a_click():
    events, done = EventQueue(), []
    for value, key in [(1, "a"), (2, "b"), (3, "a"), ("save", None), (4, "a"), (5, "a")]:
        events.put(partial(done.append, value), key)
    for action in events.take(0):
        action()

    assert done == [3, 2, "save", 5]
    assert events.take(0) == []


def test_a_file_name_that_is_no_utf8_can_be_shown():
    assert b"&lt;i&gt;" in render([Message("error", "<i>\udcff.csv")]).encode()


def test_only_the_page_itself_is_served_and_nothing_is_shared(session):
    with serving(session) as page:
        url = page.server.url
        protocols = [f"viser-v{viser.__version__}"]
        visit = partial(connect, url.replace("http", "ws"), subprotocols=protocols, proxy=None)

        assert page.server.get_host() == "127.0.0.1"
        assert page.server.request_share_url() is None
        with visit(origin=url) as socket:
            assert socket.recv(10)
        with visit(origin="http://elsewhere.invalid") as socket, pytest.raises(ConnectionClosed):
            socket.recv(10)


def test_the_command_serves_until_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "lfd", "teach", "--port", "0", "--no-browser", "-o", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            url = run.stdout.readline().split()[1]
            assert build_opener(ProxyHandler({})).open(url).status == 200
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=30) == ("", "")
        finally:
            run.kill()
    assert run.returncode == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", ["nowhere", "--port 70000", "-m spline", "--rate 100"])
def test_a_mistake_ends_the_command_before_it_serves(words, capsys):
    assert main(["teach", "--no-browser", *words.split()]) == 2
    assert capsys.readouterr().err.startswith("error: ")


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_a_visitor_adapts_records_and_saves_with_the_mouse(session, examples):
    session.open(examples["letter"].rename({"x": MARKUP}))
    with serving(session) as page, visiting(page) as visitor:
        tab = visitor.tab
        tab.get_by_text(f"3 demos of {MARKUP}, y").wait_for()
        page.events.put(partial(page.open, MARKUP))
        tab.get_by_role("alert").filter(has_text=MARKUP).wait_for()
        assert tab.locator("#bold, .tabler-icon-share").count() == 0

        page.events.put(partial(page.show, examples["pick_place"]))
        tab.get_by_text("3 demos of x, y, z").wait_for()
        visitor.drawn()
        middle = session.model_state.skill.predict(0.5).mean[0]
        tab.mouse.click(*visitor.pixel(middle))
        tab.get_by_text("Remove via-point 1").wait_for()
        visitor.drawn()
        visitor.drag(middle, np.add(middle, [0, 0, 0.12]))
        until(lambda: session.pins[1].place[2] > middle[2] + 0.08)

        visitor.press("Record a take")
        tab.get_by_text("Recording:").wait_for()
        visitor.drawn()
        start = np.array(session.arm.target)
        visitor.drag(start, np.add(start, [0, 0.2, 0.1]))
        until(lambda: session.arm.target[1] > start[1] + 0.15)
        tab.keyboard.press("g")
        until(lambda: session.arm.closed)
        visitor.press("Finish the take")
        visitor.press("Save")
        tab.get_by_text("lfd train").wait_for()

    folder = session.storage.folder
    assert len(lfd.load_demos(folder / "skill-1/demos.h5")) == 4
    assert lfd.load_demos(folder / "takes-1")[0].position[-1, 1] > start[1] + 0.15
    motion = lfd.load_demos(folder / "skill-1/motion.csv")[0]
    assert np.linalg.norm(motion.position - session.pins[1].place, axis=1).min() < 0.01
    assert all(url.removeprefix("blob:").startswith(page.server.url) for url in visitor.requests)
