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

PIXEL = """place => {
    const {camera, canvas, nodeRefFromName} = __viserMutable, box = canvas.getBoundingClientRect();
    const {x, y} = nodeRefFromName[""].localToWorld(camera.position.clone().set(...place))
        .project(camera);
    return [box.x + box.width * (1 + x) / 2, box.y + box.height * (1 - y) / 2];
}"""
IS_SHOWN = """([name, place]) => {
    const node = __viserMutable.nodeRefFromName[name], root = __viserMutable.nodeRefFromName[""];
    if (!node?.children.length) return false;
    for (let each = node; each; each = each.parent) if (!each.visible) return false;
    const at = root.worldToLocal(node.getWorldPosition(node.position.clone()));
    return at.distanceTo(at.clone().set(...place)) < 0.003;
}"""
# In so small a window, messages reach over the scene, and how far depends on the fonts.
STYLE = ".mantine-Notification-root { pointer-events: none !important }"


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
        """Where a place in the scene is on the screen, by the browser's own camera."""
        return self.tab.evaluate(PIXEL, [*map(float, place)])

    def click(self, place):
        self.drawn()
        self.tab.mouse.click(*self.pixel(place))

    def drag(self, node, start, end, grabbed=(0.0, 0.0, 0.0)):
        """Once the browser shows the node at ``start``, and until the page has acted on it."""
        ended, mouse, session = threading.Event(), self.tab.mouse, self.page.session
        self.tab.wait_for_function(IS_SHOWN, arg=[node, [*map(float, start)]])
        self.drawn()
        end_drag = session.end_drag
        with patch.object(session, "end_drag", lambda: (end_drag(), ended.set())):
            mouse.move(*self.pixel(np.add(start, grabbed)))
            mouse.down()
            mouse.move(*self.pixel(np.add(end, grabbed)), steps=2)
            mouse.up()
            until(ended.is_set)

    def time_stopped(self):
        """The arm waits, so that what is done during a motion is so on a slow machine too."""
        return patch.object(self.page.session, "advance", lambda seconds: None)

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
            visitor.tab.add_style_tag(content=STYLE)
            until(page.server.get_clients)
            yield visitor
