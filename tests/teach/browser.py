"""A page served on a thread, and a headless Chromium that uses it as a person would."""

import shutil
import threading
import time
from contextlib import closing, contextmanager
from unittest.mock import patch

import numpy as np

from lfd.teach import Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 120  # seconds, which only a failure uses up


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def serving(session):
    done = threading.Event()
    with closing(Page(session)) as page:
        thread = threading.Thread(target=page.run, args=[done.is_set], daemon=True)
        thread.start()
        try:
            yield page
        finally:
            done.set()
            thread.join()


class Visitor:
    def __init__(self, page, tab):
        self.page, self.tab, self.requests = page, tab, []
        tab.context.on("request", lambda request: self.requests.append(request.url))
        tab.set_default_timeout(1000 * PATIENCE)

    def press(self, label):
        self.tab.get_by_role("button", name=label, exact=True).click()

    def sees(self, text):
        self.tab.get_by_text(text).first.wait_for()

    def pixel(self, place):
        """Where a place in the scene is on the screen, through a pinhole at the camera."""
        (client,) = self.page.server.get_clients().values()
        camera, box = client.camera, self.tab.locator("canvas").first.bounding_box()
        ahead = camera.look_at - camera.position
        right = np.cross(ahead, [0, 0, 1])
        axes = np.array([right, np.cross(ahead, right), ahead])
        x, y, depth = axes / np.linalg.norm(axes, axis=1)[:, None] @ (place - camera.position)
        focal = box["height"] / 2 / np.tan(camera.fov / 2) / depth
        return box["x"] + box["width"] / 2 + focal * x, box["y"] + box["height"] / 2 + focal * y

    def click(self, place):
        self.drawn()
        self.tab.mouse.click(*self.pixel(place))

    def drag(self, start, end):
        """Until the page has acted on it. A busy browser may not yet have drawn the handle."""
        ended, mouse = threading.Event(), self.tab.mouse
        end_drag = self.page.session.end_drag
        with patch.object(self.page.session, "end_drag", lambda: (end_drag(), ended.set())):
            until(lambda: self._is_over_handle(start))
            mouse.down()
            mouse.move(*self.pixel(end), steps=2)
            mouse.up()
            until(ended.is_set)

    def time_stopped(self):
        """The arm waits, so that what is done during a motion is so on a slow machine too."""
        return patch.object(self.page.session, "advance", lambda seconds: None)

    def _is_over_handle(self, place):
        x, y = self.pixel(place)
        self.drawn()
        for nudge in (1, 0):
            self.tab.mouse.move(x + nudge, y)
        pointed = f"getComputedStyle(document.elementFromPoint({x}, {y})).cursor"
        return self.tab.evaluate(pointed) == "pointer"

    def drawn(self):
        self.tab.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")


@contextmanager
def visiting(page, width=1000, height=640, plain=True):
    """``plain`` is without shadows, reflections or most pixels, which a CPU paints slowly."""
    from playwright.sync_api import sync_playwright

    if plain:
        page.server.scene.configure_default_lights(cast_shadow=False)
        page.server.scene.configure_environment_map(None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        with closing(browser):
            visitor = Visitor(page, browser.new_page(viewport={"width": width, "height": height}))
            visitor.tab.goto(page.server.url + "?fixedDpr=0.1" * plain)
            until(page.server.get_clients)
            yield visitor
