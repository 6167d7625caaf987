"""The page's text. All of it passes through here, so that users' text is never markup."""

import html
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import viser

from lfd.errors import listed
from lfd.teach import view
from lfd.teach.model_state import ModelState

_COLORS = {"step": "blue", "note": "blue", "success": "green", "warning": "yellow", "error": "red"}
_LONGEST, _MOST = 700, 6


class Message(NamedTuple):
    """One message."""

    kind: Literal["step", "note", "success", "warning", "error"]
    text: str
    title: str = ""


class MessageBoard:
    """Messages as viser's notifications, which stack with its own and outlast a folded panel."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._server = server
        self._shown: dict[int, list[Any]] = {}

    def show(self, messages: Iterable[Message]) -> None:
        """In every tab, in place of the earlier ones."""
        current, clients = list(dict.fromkeys(messages))[:_MOST], self._server.get_clients()
        self._shown = {number: self._shown.get(number, []) for number in clients}
        for number, shown in self._shown.items():
            while len(shown) > len(current):
                shown.pop().remove()
            for index, (kind, text, title) in enumerate(current):
                props: dict[str, Any] = {
                    "title": title,
                    "body": plain(text),
                    "color": _COLORS[kind],
                }
                if index == len(shown):
                    shown.append(clients[number].add_notification(**props, with_close_button=False))
                for name, value in props.items():
                    setattr(shown[index], name, value)


def summary(model: ModelState | None) -> str:
    """What is open, and what the colours mean, as HTML."""
    if not model:
        return _block("No demos yet.")
    n_demos, n_modes, space = len(model.demos), len(model.skill.modes), model.space
    text = f"{n_demos} demo{'s' * (n_demos > 1)} of {listed(model.skill.channels, 9)}"
    text += f"; {model.skill.duration:.1f} s" + f"; {n_modes} modes" * (n_modes > 1) + "."
    if model.frame_names:
        text += f" Follows the {' and the '.join(model.frame_names)}."
    if space.moved:
        text += (
            f" Placed on the table, where 10 cm stand for {0.1 / space.scale:.3g} of your units."
        )
    keys = {"demos": view.DEMO, "mean, 95% band": view.LEARNED, "motion": view.MOTION}
    legend = (f'<b style="color:rgb{color}">&#9679;</b> {name}' for name, color in keys.items())
    return _block(f"{html.escape(plain(text))}<br>{' &nbsp; '.join(legend)}")


def legend() -> str:
    """How things are dragged, as HTML."""
    return _block(
        "Drag a ball across the view, or an arrow along its axis: red is x, green y, blue up. "
        "Click the orange path for a via-point, or one of its ends to move the start or the goal."
    )


def plain(text: str) -> str:
    """Cut short, and without a file name's bytes that are no UTF-8, since viser sends only that."""
    short = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 200]} … {text[-200:]}"
    return short.encode("utf-8", "replace").decode()


def _block(content: str) -> str:
    style = "margin:.2em .9em .6em;font-size:.8em;line-height:1.4;overflow-wrap:anywhere"
    return f'<div style="{style}">{content}</div>'
