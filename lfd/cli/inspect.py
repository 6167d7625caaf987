"""``lfd inspect``."""

from collections.abc import Iterator

import numpy as np

import lfd
from lfd.arrays import Array
from lfd.cli.models import holds, model_file
from lfd.cli.options import NO_LOAD_OPTIONS, LoadOptions, Picture, config_in
from lfd.cli.terminal import counted, say, table
from lfd.errors import listed
from lfd.model import Mode
from lfd.motion import Demonstrations, Layout
from lfd.motion.trajectory import detect_together
from lfd.preprocessing import find_keypoints, health
from lfd.primitives import MovementPrimitive, load_primitive


def inspect(
    source: list[str], /, *, plot: Picture = None, load: LoadOptions = NO_LOAD_OPTIONS
) -> None:
    """Show what recordings or a model hold.

    For recordings: the channels, their kinds, each demo's health and repetitions, and the keypoints
    that they share. For a model: its keypoints, and every choice that was made from the data, by
    the name of the option that overrides it.

    Args:
        source: Files, folders or globs of recordings; or one config, model file or run folder.
        plot: A PNG, PDF or SVG file for a figure of the recordings and their cuts, or of the model.
    """
    if len(source) == 1 and holds(model := model_file(source[0]), "model"):
        skill = load_primitive(model)
        _show_model(skill)
        if plot:
            lfd.plotting.save_overview(skill, plot, title=model.stem)
        return
    config = config_in(source, load)
    section = lfd.runs.load_config(config).demos if config else load.section(source)
    takes = section.model_copy(update={"split": False}).load()
    _show_demos(lfd.split(takes) if section.split else takes)
    if plot:
        lfd.plotting.save_plot(plot, lfd.plotting.plot_repetitions, takes)


def _show_demos(demos: Demonstrations) -> None:
    say(f"{counted(len(demos), 'demo')} of {counted(len(demos.channels), 'channel')}\n")
    ends = [(demo.position.min(axis=0), demo.position.max(axis=0)) for demo in demos]
    layout, doubts = detect_together(demos)
    _show_channels(layout, least=np.min(ends, (0, 1)), most=np.max(ends, (0, 1)))
    for doubt in doubts.values():
        raise doubt
    records = health(demos)
    several = any(record.repetitions > 1 for record in records)
    if not several and (keypoints := find_keypoints(demos)):
        say("Keypoints: " + listed(f"{each.kind} at {each.phase:.2f}" for each in keypoints))
    rows = (
        [
            demo.name,
            demo.samples,
            f"{demo.duration:.2f} s",
            f"{demo.rate:.4g} Hz",
            f"{demo.gaps}, up to {demo.longest_gap:.2g} s" if demo.gaps else 0,
            f"{demo.idle_share:.0%}",
            demo.flips,
            demo.repetitions,
            "unlike the rest" if demo.unlike else "",
        ]
        for demo in records
    )
    say()
    table(["demo", "samples", "duration", "rate", "gaps", "idle", "flips", "repeats", ""], rows)
    if several:
        say("\nTo learn from each repetition, give --split. To see the cuts, give --plot cuts.png.")


def _show_model(skill: MovementPrimitive) -> None:
    say(f"A {skill.method} model of {len(skill.channels)} channels, {skill.duration:.3g} s\n")
    motion = skill.predict(np.linspace(0.0, 1.0, 101))
    _show_channels(
        skill.layout, start=motion.mean[0], goal=motion.mean[-1], spread=motion.std.mean(axis=0)
    )
    if framing := skill.likeliest.framing:
        say()
        table(["frame", "stands"], framing.frames.items())
    for number, mode in enumerate(skill.modes, start=1):
        origin = f", from demos {listed(mode.members)}" if mode.members else ""
        say(f"\nMode {number}: weight {mode.weight:.2f}, {mode.duration:.3g} s{origin}")
        if cycle := mode.cycle:
            say(f"Cycles: {cycle.count} of {cycle.period(mode.timing):.3g} s each")
        table(["option", "chosen"], mode.choices.items())
        if mode.keypoints:
            say()
            table(["keypoint", "phase", "until", "time", "frame", "channels"], _keypoint_rows(mode))


def _keypoint_rows(mode: Mode) -> Iterator[list[str]]:
    for each in mode.keypoints:
        time = mode.timing.time_at(np.array([each.phase]))[0]
        numbers = f"{each.phase:.3f}", f"{each.until:.3f}", f"{time:.2f} s"
        yield [each.kind, *numbers, each.frame or "", listed(each.channels, 4)]


def _show_channels(layout: Layout, **columns: Array) -> None:
    kinds = (kind.split()[0] for kind in layout.kinds.values())
    table(["channel", "kind", *columns], zip(layout.names, kinds, *columns.values(), strict=True))
    for line in layout.describe():
        say(line)
