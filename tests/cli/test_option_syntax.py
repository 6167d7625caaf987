import random
from contextlib import suppress
from dataclasses import fields

import pytest

from lfd import LfdError, ViaPoint
from lfd.cli import option_syntax
from lfd.cli.fit import ModelOptions
from lfd.cli.options import LoadOptions, option_at
from lfd.cli.replay import ReplayOptions
from lfd.cli.reproduce import ReproductionOptions
from lfd.cli.request_options import RequestOptions
from lfd.cli.sample import SamplingOptions
from lfd.runs.model import Model
from lfd.runs.replay_config import ReplayConfig
from lfd.runs.reproductions import Reproduction
from lfd.runs.request_config import RequestConfig
from lfd.runs.sample_sets import Sampling
from lfd.runs.sources import Source


def request(**options):
    return RequestConfig.checked(RequestOptions(**options).data(), option_at).arguments()


@pytest.mark.parametrize(
    "words",
    [
        ["phase=0.5,x=-1,z=0.4"],
        ["phase=0.5", "x=-1", "z=4e-1"],
        ["phase = 0.5; x = -1; z = .4"],
        ["phase:0.5, x: -1, z:0.4"],
        ["phase=0.5,position.x=-1,position.z=0.4"],
        ["0.5:x=-1,z=0.4"],
        ["50%: x=-1 z=0.4"],
        ["x=-1,z=0.4@0.5"],
        ["{phase: 0.5, x: -1, z: 0.4}"],
        ["{phase:0.5,position:{x:-1,z:0.4}}"],
        ['{"phase":0.5,"position":{"x":-1,"z":0.4}}'],
    ],
)
def test_the_spellings_of_a_via_point_agree(words):
    via = request(via=[words])["via"]

    assert via == [ViaPoint(phase=0.5, position={"x": -1, "z": 0.4})]


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("2s:1,-2", ViaPoint(time=2, position=[1, -2])),
        ("[1, -2]@2s", ViaPoint(time=2, position=[1, -2])),
        ("time=2,position=[1, -2],std=0.1", ViaPoint(time=2, position=[1, -2], std=0.1)),
        ("at=grasp 2,z=1", ViaPoint(at="grasp 2", position={"z": 1})),
        ("1 -2", ViaPoint(position=[1, -2])),
        ("phase=1,velocity.x=0,std.x=2", ViaPoint(phase=1, velocity={"x": 0}, std={"x": 2})),
        ("=1+1=2", ViaPoint(position={"=1+1": 2})),
        ("pose.x=2,position.std=1", ViaPoint(position={"pose.x": 2, "std": 1})),
    ],
)
def test_a_via_point_can_say_all_that_python_can(text, point):
    assert request(via=[[text]])["via"] == [point]


@pytest.mark.parametrize(
    "text",
    ["phase=0.5", "0.5:phase=0.2,z=1", "z=1,z=2", "z=0,4", "0.5,z=1", "z=high", "position=1,z=2"],
)
def test_an_ambiguous_via_point_is_refused(text):
    with pytest.raises(LfdError, match="--via"):
        request(via=[[text]])


@pytest.mark.parametrize("words", [["x,y z"], ["x", "y z"], ["x,", "y z"], ["['x', 'y z']"]])
def test_the_spellings_of_a_list_of_names_agree(words):
    assert option_syntax.names(words) == ["x", "y z"]


def test_one_option_takes_several_points_that_each_begin_with_their_moment():
    via = request(via=[["0.3:x=1", "z=2", "2s:z=3"]])["via"]

    assert [(point.phase, point.time, len(point.position)) for point in via] == [
        (0.3, None, 2),
        (None, 2, 1),
    ]


def test_any_text_gives_a_request_or_our_error():
    pieces = [*"=,:@{}[]. ;-%s'&*z", "phase=", "velocity", "std", "position", "0.5", "1e999"]
    pieces += ["center=", "radius=", "lower", "upper", "files", "nan", "\0", "\udcff"]
    rng, n_read = random.Random(0), 0

    for _ in range(3000):
        words = [
            "".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(rng.randint(1, 2))
        ]
        name = rng.choice(["via", "via", "obstacles", "goal", "limits"])
        with suppress(LfdError):
            request(**{name: [words] if name in ("via", "obstacles") else words})
            n_read += 1
    assert n_read > 10


@pytest.mark.parametrize(
    ("group", "section", "unpaired"),
    [
        (LoadOptions, Source, {"source"}),
        (ModelOptions, Model, {"textbook"}),  # which is an option of each backend
        (ReproductionOptions, Reproduction, {"formats", "blend", "chain"}),
        (SamplingOptions, Sampling, {"format", "blend", "chain"}),
        (ReplayOptions, ReplayConfig, {"rate"}),
    ],
)
def test_each_key_of_a_config_is_an_option_of_the_same_name(group, section, unpaired):
    assert {field.name for field in fields(group)} ^ section.model_fields.keys() == unpaired
