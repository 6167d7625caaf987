import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backend_bases import KeyEvent, MouseEvent

import lfd
from lfd import LfdError, LfdWarning
from lfd.robots import record, record_mouse, record_stream
from lfd.robots.mouse import Sketchpad
from lfd.robots.takes import Takes
from tests.robots.fakes import FakeArm, reach

ROWS = ["time,x,y", "5.0,1,2", "5.25,3,4", "5.75,5,6"]


@pytest.fixture(params=["takes.csv", "takes.h5"])
def path(request, tmp_path):
    return tmp_path / request.param


def guided(joints=("a",)):
    """A robot that moves at 1 a second, and whose readings take uneven times."""
    arm, random = FakeArm(joints), np.random.default_rng(0)
    arm.read = lambda: arm.sleep(random.uniform(0, 0.004)) or [arm.now] * len(joints)
    return arm


def test_a_robots_take_has_measured_times_and_sends_nothing(path):
    arm = guided()

    take = record(arm, path, duration=1.0)

    assert take.duration == pytest.approx(1.0, abs=0.005)
    assert take.position[:, 0] - take.position[0] == pytest.approx(take.time, abs=2e-6)
    np.testing.assert_array_equal(lfd.load_demos(path)[0].position, take.position)
    assert (arm.sent, arm.n_stops) == ([], 0)


def test_a_reading_is_recorded_once_at_its_own_time_until_it_is_stale(path):
    arm = FakeArm()

    def read_at_20_hz_until_1_s():
        measured = min((arm.now + 1e-9) // 0.05 * 0.05, 1.0)
        arm.reading_age = arm.now - measured
        return [measured]

    arm.read = read_at_20_hz_until_1_s
    with pytest.raises(LfdError, match=r"reading of FakeArm is 0\.2\d s old"):
        record(arm, path)

    (take,) = lfd.load_demos(path)
    assert take.time == pytest.approx(np.linspace(0, 1, 21), abs=1e-6)
    assert take.position[:, 0] == pytest.approx(take.time, abs=1e-6)


def test_a_take_waits_for_its_objects_and_keeps_a_hidden_one_where_it_was():
    arm = FakeArm(teleoperate=lambda: [7.0])
    arm.read_objects = lambda: {"cup_x": arm.now if 1.0 < arm.now < 1.5 else np.nan}

    with pytest.warns(LfdWarning, match="cup_x went out of sight"):
        take = record(arm, duration=1.0)

    assert take.channels == ("a", "sent_a", "cup_x")
    assert take.position[[0, -1]] == pytest.approx(np.array([[0, 7, 1], [0, 7, 1.5]]), abs=0.06)
    with pytest.raises(LfdError, match="no value for cup_x"):
        record(arm, duration=1.0)


def test_ctrl_c_keeps_the_take(path):
    arm = guided()

    def until():
        if arm.now > 0.5:
            raise KeyboardInterrupt

    assert len(record(arm, path, until=until)) == len(lfd.load_demos(path)[0]) > 45


def test_a_failing_robot_keeps_the_take_so_far(path):
    arm = FakeArm()
    arm.read = lambda: [1 / (arm.now < 0.5)]

    with pytest.raises(LfdError, match="ZeroDivisionError"):
        record(arm, path)

    assert lfd.load_demos(path)[0].duration == pytest.approx(0.49, abs=0.011)


def test_takes_are_added_by_name_also_to_a_file_that_was_saved_whole(path):
    lfd.save_demos(reach([0, 0], [1, 2], channels=["x", "y"]), path)

    record_stream(ROWS, path)
    record_stream(["y,time,x", "8,0,7", "10,1,9"], path)

    ends = [demo.position[-1].tolist() for demo in lfd.load_demos(path)]
    assert ends == [[1, 2], [5, 6], [9, 10]]


def test_a_file_of_other_channels_or_of_another_program_is_left_alone(path):
    for write in (lambda: record_stream(ROWS, path), lambda: path.write_text("my notes\n")):
        write()
        before = path.read_bytes()

        with pytest.raises(LfdError, match=path.name):
            record(guided(), path, duration=0.1)

        assert path.read_bytes() == before


def test_a_row_that_a_crash_cut_short_does_not_spoil_the_next_take(tmp_path):
    path = tmp_path / "takes.csv"
    path.write_text("time,x,y,demo\n0,1,2,12\n1,3,4,12\n2,5,6,1")

    with pytest.warns(LfdWarning, match="cut short"):
        record_stream(ROWS, path)

    assert [len(demo) for demo in lfd.load_demos(path)] == [2, 3]


def test_a_second_recorder_is_refused_until_the_first_has_finished(path):
    with Takes(path, ["x", "y"]), pytest.raises(LfdError, match="Another recorder"):
        record_stream(ROWS, path)

    assert len(record_stream(ROWS, path)) == len(lfd.load_demos(path)) == 1


def test_awkward_names_come_back_as_they_were(path):
    names = ("=1+1", "a,b", "demo", "../x", "time", "a;b")

    for _ in range(2):
        record(guided(names), path, duration=0.05)

    assert lfd.load_demos(path).channels == names


@pytest.mark.parametrize(
    "lines",
    [
        ROWS,
        ["\ufeffTime;x;y\r\n", "", "0;1;2\r\n", "0,25;3;4\r\n", "# note", "0,75;5;6\r\n"],
        ["x\ty\ttime_ms", "1\t2\t100", "3\t4\t350", "5\t6\t850"],
        [
            "stamp x y",
            *(f"1700000000{n:03}000000 {x} {x + 1}" for n, x in [(0, 1), (250, 3), (750, 5)]),
        ],
    ],
)
def test_rows_keep_their_own_stamps_however_they_are_spelled(lines, path):
    record_stream(lines, path)

    (take,) = lfd.load_demos(path)
    assert take.channels == ("x", "y")
    assert take.time == pytest.approx([0, 0.25, 0.75])
    assert take.position.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_rows_without_a_time_are_stamped_as_they_arrive():
    assert len(record_stream(["x", "1", "2", "3"])[0]) == 3


def test_a_demo_column_or_a_clock_that_restarts_begins_a_new_take(path):
    with pytest.warns(LfdWarning, match="backwards on line 6"):
        record_stream(["t,x,demo", "0,1,a", "1,2,a", "2,3,b", "3,4,b", "0,5,b", "1,6,b"], path)

    assert [demo.position[0, 0] for demo in lfd.load_demos(path)] == [1, 3, 5]


def test_unreadable_rows_are_reported_and_cost_nothing_else(path):
    with pytest.warns(LfdWarning) as caught:
        record_stream([*ROWS[:2], "5.1,nan,1", "5.2,1", "\0oops", *ROWS[2:]], path)

    assert [str(warning.message)[:6] for warning in caught] == ["Line 3", "3 unre"]
    assert len(lfd.load_demos(path)[0]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "Arm log\ntime,x\n0,1\n0.5,2",
        "time,x,\n0,1,\n0.5,2,",
        ",time,x\n0,0,1\n1,0.5,2",
        "sec,nanosec,x\n7,900000000,1\n8,400000000,2",
        "time,x\n2026-01-01T09:59:59.75,1\n2026-01-01 10:00:00.25,2",
    ],
)
def test_a_stream_is_read_as_loggers_write_it(text):
    (take,) = record_stream(text.splitlines())

    assert take.channels == ("x",)
    assert take.time == pytest.approx([0.0, 0.5])
    assert take.position[:, 0].tolist() == [1, 2]


@pytest.mark.parametrize("lines", [[], ROWS[1:], ROWS[:1], ROWS[:2], ["time,x,x", "0,1,2"]])
def test_a_stream_without_a_header_or_a_motion_leaves_no_file(lines, path):
    with pytest.raises(LfdError, match=r"header|Nothing was recorded"):
        record_stream(lines, path)

    assert not path.exists()


def test_strokes_are_saved_as_drawn_and_undo_removes_only_this_runs(path):
    record_stream(ROWS, path)
    figure = plt.figure()

    def draw(*points):
        names = ["button_press", *["motion_notify"] * (len(points) - 1), "button_release"]
        for name, point in zip(names, [*points, points[-1]], strict=True):
            pixel = figure.axes[0].transData.transform(point)
            event = MouseEvent(f"{name}_event", figure.canvas, *pixel, button=1)
            figure.canvas.callbacks.process(event.name, event)

    def undo():
        event = KeyEvent("key_press_event", figure.canvas, "u")
        figure.canvas.callbacks.process(event.name, event)

    with Takes(path, ["x", "y"]) as takes:
        pad = Sketchpad(figure, takes)
        draw((0.1, 0.1), (0.2, 0.2))
        undo()
        undo()
        draw((0.1, 0.1), (0.3, 0.4))
        draw((0.5, 0.5))
        draw((0.1, 0.1), (0.9, 0.9))
        undo()
        draw((0.1, 0.1), (0.7, 0.8))
        pad.release()
    plt.close(figure)

    ends = np.array([demo.position[-1] for demo in lfd.load_demos(path)])
    assert ends == pytest.approx(np.array([[5, 6], [0.3, 0.4], [0.7, 0.8]]), abs=0.005)


def test_drawing_without_a_display_says_what_to_do():
    with pytest.raises(LfdError, match="needs a window"):
        record_mouse()
