"""The page's text. All of it passes through here, so that users' text is never markup."""

import html
from collections.abc import Iterable
from typing import Literal, NamedTuple

from lfd.errors import listed
from lfd.teach import view
from lfd.teach.model_state import ModelState
from lfd.teach.spaces import Cartesian

_TINTS = {"note": "70,170,255", "warning": "230,159,0", "error": "255,80,70"}
_OVERLAY = (
    "position:fixed;left:0;top:.8em;width:21em;max-height:70vh;overflow-y:auto;font-size:.9em"
)
_LONGEST = 700


class Message(NamedTuple):
    """One message."""

    kind: Literal["note", "warning", "error"]
    text: str


def render(messages: Iterable[Message]) -> str:
    """Messages as HTML, errors first. They lie over the view, however the panel is scrolled."""
    ranked = sorted(dict.fromkeys(messages), key=lambda message: message.kind != "error")
    boxes = (
        f'<div role="{"alert" if kind == "error" else "status"}" style="padding:.4em .6em;'
        f"margin-bottom:.3em;border-left:3px solid rgb({_TINTS[kind]});border-radius:3px;"
        f'background:color-mix(in srgb,rgb({_TINTS[kind]}) 14%,#181818)">{_plain(text)}</div>'
        for kind, text in ranked
    )
    return _block("".join(boxes), _OVERLAY)


def summary(model_state: ModelState | None) -> str:
    """What is open, and what the colours mean."""
    if not model_state:
        return _block("No demos yet.")
    n_demos, n_modes, space = (
        len(model_state.demos),
        len(model_state.skill.modes),
        model_state.space,
    )
    text = f"{n_demos} demo{'s' * (n_demos > 1)} of {listed(model_state.recorded.channels, 9)}"
    text += f"; {model_state.skill.duration:.1f} s" + f"; {n_modes} modes" * (n_modes > 1) + "."
    if isinstance(space, Cartesian) and space.moved:
        text += (
            f" Placed on the table, where 10 cm stand for {0.1 / space.scale:.3g} of your units."
        )
    keys = {"demos": view.DEMO, "mean, 95% band": view.LEARNED, "motion": view.MOTION}
    legend = (f'<b style="color:rgb{color}">&#9679;</b> {name}' for name, color in keys.items())
    return _block(f"{_plain(text)}<br>{' &nbsp; '.join(legend)}")


def _block(content: str, style: str = "") -> str:
    return (
        '<div style="margin:.2em .9em .6em;font-size:.8em;line-height:1.4;white-space:pre-line;'
        f'overflow-wrap:anywhere;{style}">{content}</div>'
    )


def _plain(text: str) -> str:
    """ASCII, since a file's name may hold bytes that are no UTF-8, and viser sends only that."""
    short = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 200]} … {text[-200:]}"
    return html.escape(short).encode("ascii", "xmlcharrefreplace").decode()
