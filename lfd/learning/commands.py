"""Learn from what a robot was sent, and keep how far that ran ahead of what it did."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from lfd.errors import LfdError, Option, listed, unknown
from lfd.model import Mode
from lfd.motion import Demonstrations, Layout, Trajectory, find_layout, unwrap
from lfd.motion.pose_channels import expand_globs
from lfd.motion.resampling import linear

Commands: TypeAlias = str | Mapping[str, str] | None


def read_commands(
    demos: Demonstrations, commands: Commands
) -> tuple[Demonstrations, Demonstrations]:
    """The demos with each command in the place of its measured channel, and as measured."""
    pairs, layout = _pairs(commands, demos.channels), find_layout(demos)
    names = [name for name in demos.channels if name not in pairs.values()]
    _check_rotations(pairs, layout)
    # A command has a kind of its own: a switch may drive fingers whose opening is measured.
    kinds = {name: layout.kinds[name] for name in names}
    for name, command in pairs.items():
        own, other = map(demos.channels.index, (name, command))
        if {own, other} & {*layout.grippers}:
            kinds[name] = "switch" if other in layout.switches else "gripper"
        elif {own, other} & {*layout.switches}:
            kinds[name] = "plain"

    def take(sources: list[str]) -> Demonstrations:
        columns = [demos.channels.index(name) for name in sources]
        return Demonstrations(
            Trajectory(d.time, d.position[:, columns], names, kinds=kinds, source=d.source)
            for d in demos
        )

    sent = take([pairs.get(name, name) for name in names])
    actual = take([pairs.get(n, n) if kinds[n].startswith("switch") else n for n in names])
    both = unwrap(sent + actual, find_layout(sent))
    return both[: len(demos)], both[len(demos) :]


def attach_lead(mode: Mode, sent: Demonstrations, measured: Demonstrations) -> Mode:
    """The mode with the mean and the spread of command less measurement, from aligned demos."""
    grid, leads = mode.basis.grid, []
    for pair in zip(sent, measured, strict=True):
        ahead, behind = (
            mode.space.encode(linear(d.time / d.duration, d.position, grid), grid) for d in pair
        )
        leads.append(ahead - behind)
    lead = np.mean(leads, axis=0)
    spread = np.sqrt(np.square(leads - lead).sum(axis=0).mean(axis=0) / max(len(leads) - 1, 1))
    return replace(mode, lead=mode.basis.project(lead), lead_std=spread)


def _pairs(commands: Commands, channels: tuple[str, ...]) -> dict[str, str]:
    """The command's channel for each measured one."""
    if isinstance(commands, str) and commands.count("*") == 1:
        sent, pairs = expand_globs(commands, channels), {}
        prefix, suffix = commands.split("*")
        for name in sent:
            stem = name.removeprefix(prefix).removesuffix(suffix)
            word = re.compile(rf"(.*[\W_])?{re.escape(stem)}([\W_].*)?")
            found = (
                [stem]
                if stem in channels
                else [c for c in channels if c not in sent and word.fullmatch(c)]
            )
            if len(found) != 1:
                raise LfdError(
                    f"Cannot tell which measured channel {name} commands"
                    f"{f' ({listed(found)}?)' if found else ''}. Name the pairs, as in ",
                    Option("commands", {(found or ["x"])[0]: name}),
                    ".",
                )
            pairs[found[0]] = name
    elif isinstance(commands, Mapping) and commands:
        pairs = dict(commands)
    else:
        raise LfdError(
            "Give the commands' channels as one glob, ",
            Option("commands", "sent_*"),
            ", or for each measured channel, ",
            Option("commands", {"x": "sent_x"}),
            f"; not {commands!r:.60}.",
        )
    named = [*pairs, *pairs.values()]
    for name in named:
        if name not in channels:
            raise unknown("channel", name, channels)
        if named.count(name) > 1:
            raise LfdError(
                f"{name} is named twice among the commands. Each has one measured channel."
            )
    return pairs


def _check_rotations(pairs: Mapping[str, str], layout: Layout) -> None:
    for rotation in layout.rotations:
        names = [layout.names[column] for column in rotation.columns]
        if 0 < sum(name in pairs for name in names) < len(names):
            raise LfdError(f"{listed(names)} are one rotation. Give commands for all or for none.")
