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
from lfd.teach import Opened
from lfd.teach.event_queue import EventQueue
from lfd.teach.handles import BESIDE
from lfd.teach.messages import plain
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
    assert plain("\udcff.csv").encode() == b"?.csv"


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


@pytest.mark.parametrize(
    "words", ["nowhere", "--port 70000", "-m spline", "--rate 100", "--robot no.urdf"]
)
def test_a_mistake_ends_the_command_before_it_serves(words, capsys):
    assert main(["teach", "--no-browser", *words.split()]) == 2
    assert capsys.readouterr().err.startswith("error: ")


needs_browser = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@needs_browser
def test_a_newcomer_teaches_pick_and_place_moves_the_cube_and_sees_it_work(session):
    def set_up():
        return session.state.setup

    with serving(session) as page, visiting(page) as visitor:
        tab = visitor.tab
        visitor.sees("Step 1 of 8")
        assert tab.title() == "lfd teach"
        visitor.press("Record a take")
        visitor.sees("Step 2 of 8")
        visitor.drag("/gripper/shape", session.arm.target, set_up().cube)
        visitor.sees("Step 3 of 8")
        tab.keyboard.press("g")
        visitor.sees("The gripper holds the cube")
        visitor.drag("/gripper/shape", session.arm.target, set_up().target)
        visitor.sees("Step 5 of 8")
        tab.keyboard.press("g")
        visitor.sees("Step 6 of 8")
        arrow = np.add(session.arm.target, [0.0, 0.034 + BESIDE, 0.0])
        visitor.drag("/gripper/z", arrow, np.add(arrow, [0.0, 0.05, 0.1]), (0.0, 0.0, 0.04))
        assert session.arm.target == pytest.approx((0.5, 0.2, 0.12), abs=0.015)
        visitor.press("Finish the take")
        visitor.sees("Step 7 of 8")

        visitor.drag("/cube/shape", set_up().cube, (0.6, -0.15, 0.02))
        assert set_up().cube == pytest.approx((0.6, -0.15, 0.02), abs=0.015)
        with visitor.time_stopped():
            visitor.press("Play on the arm")
            visitor.sees("The arm is playing")
            visitor.drag(
                "/target/shape", np.multiply(set_up().target, [1, 1, 0]), (0.42, 0.12, 0.0)
            )
        visitor.sees("It worked")
        visitor.press("Save")
        visitor.sees("lfd train")
        until(lambda: not session.busy)

    assert session.cell.cube == pytest.approx((0.42, 0.12, 0.02), abs=0.015)
    assert lfd.load_demos(session.storage.folder / "skill-1/motion.csv").channels[:3] == (*"xyz",)
    assert all(url.removeprefix("blob:").startswith(page.server.url) for url in visitor.requests)


@needs_browser
def test_a_visitor_opens_adapts_errs_and_undoes(session, examples, tmp_path):
    session.open(Opened.of(examples["letter"].rename({"x": MARKUP})))
    lfd.save_demos(examples["pick_place"], tmp_path / "reaches.h5")
    with serving(session) as page, visiting(page) as visitor:
        tab = visitor.tab
        visitor.sees(f"3 demos of {MARKUP}, y")
        tab.get_by_text("Open other demos").click()
        for path, answer in ((MARKUP, "There is no file"), ("reaches.h5", "3 demos of x, y, z")):
            tab.locator("form input").first.fill(f"{tmp_path}/{path}")
            tab.keyboard.press("Enter")
            visitor.sees(answer)
            assert tab.locator("#bold, .tabler-icon-share").count() == 0

        tab.get_by_role("button", name="Leave out").first.click()
        visitor.sees("2 demos of x, y, z")
        visitor.press("DMP")
        visitor.sees("Backend: DMP")
        tab.keyboard.press("g")
        visitor.sees("cannot keep a grasp")

        middle = session.state.model.skill.predict(0.5).mean[0]
        visitor.click(middle)
        visitor.sees("Remove via-point 1")
        visitor.drag("/vias1/shape", session.state.setup.vias[0].place, middle - [0.0, 0.0, 0.5])
        visitor.sees("Via-point 1 is under the table")
        visitor.press("Undo")
        visitor.press("Add an obstacle")  # which waits until it is enabled
        visitor.sees("Remove obstacle 1")
        ball = np.array(session.state.setup.obstacles[0].place)
        visitor.drag("/obstacles1/shape", ball, np.add(ball, [0.0, 0.0, 0.1]))
        assert session.state.setup.obstacles[0].place[2] > ball[2] + 0.06
        visitor.press("Start afresh")
        visitor.sees("No demos yet")
        visitor.press("Undo")
        visitor.sees("Remove obstacle 1")

    assert session.state.model.skill.method == "dmp"
    assert session.state.setup.vias[0].place == pytest.approx(middle, abs=0.01)
