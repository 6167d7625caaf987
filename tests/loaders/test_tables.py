import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lfd

pytestmark = pytest.mark.filterwarnings("error::lfd.errors.LfdWarning")

CLEAN = "time,x,y\n0.0,1.5,-2.25\n0.5,2.5,1200.5\n1.0,3.5,4.0\n"
VALUES = [[1.5, -2.25], [2.5, 1200.5], [3.5, 4.0]]
HEADER, ROWS = CLEAN.split("\n", 1)
SPELLINGS = {
    "clean": CLEAN,
    "no final line end": CLEAN.strip(),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "comma and space": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "typographic minus": CLEAN.replace("-", "−"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows only": f"{HEADER}\n" + ROWS.replace("\n", ",\n"),
    "title": "Pick and place, take 3\n\n" + CLEAN,
    "padded title and details": "2024,,\nRate,100,\nOperator,A,\n,,\n" + CLEAN,
    "title with an open quote": '# the 5" cup\n' + CLEAN,
    "comments": "# one\n" + CLEAN.replace("\n0.5", "\n# two, three\n0.5"),
    "header in a comment": "# made by hand\n# time x y\n" + ROWS,
    "unit row": f"{HEADER}\ns,mm,mm\n{ROWS}",
    "unusual unit row": f"{HEADER}\nsec,inch,counts\n{ROWS}",
    "milliseconds by unit row": "time,x,y\n[ms],m,m\n0,1.5,-2.25\n500,2.5,1200.5\n1000,3.5,4\n",
    "blank rows": CLEAN.replace("\n0.5", "\n\n,,\n  \n0.5") + "\n\n",
    "repeated header": CLEAN.replace("\n0.5", f"\n{HEADER}\n0.5"),
    "counters": ",seq,time,x,y\n0,7,0,1.5,-2.25\n1,8,.5,2.5,1200.5\n2,9,1,3.5,4\n",
    "constant text": "frame,time,x,y\nmap,0,1.5,-2.25\nmap,.5,2.5,1200.5\nmap,1,3.5,4\n",
}


def assert_clean(demos):
    (demo,) = demos
    assert demo.channels == ("x", "y")
    assert_allclose(demo.time, [0, 0.5, 1])
    assert_array_equal(demo.position, VALUES)


def table(header, stamps):
    return f"{header},x,y\n" + "".join(
        f"{t},{x},{y}\n" for t, (x, y) in zip(stamps, VALUES, strict=True)
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it_loads_like_a_clean_one(load_text, spelling):
    assert_clean(load_text(SPELLINGS[spelling]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_common_encodings_are_read(load_text, encoding):
    assert_clean(load_text("# 20 °C, café\n" + CLEAN, encoding=encoding))


@pytest.mark.parametrize(
    ("header", "stamps"),
    [
        ("Time (ms)", [20, 520, 1020]),
        ("t/s", [0, 0.5, 1]),
        ("t_us", [0, 500_000, 1_000_000]),
        ("timestamp", [1.7e9, 1.7e9 + 0.5, 1.7e9 + 1]),
        ("timestamp", [1700000000000, 1700000000500, 1700000001000]),
        ("stamp", [1700000000000000001, 1700000000500000001, 1700000001000000001]),
        ("sec,nsec", ["7,600000000", "8,100000000", "8,600000000"]),
        ("stamp.nanosec,stamp.sec", ["600000000,7", "100000000,8", "600000000,8"]),
        ("time", ["2024-03-04T23:59:59.5Z", "2024-03-05T00:00:00Z", "2024-03-05T00:00:00.5Z"]),
        ("date", ["04/03/2024 23:59:59.5", "05/03/2024 00:00:00", "05/03/2024 00:00:00.5"]),
        ("date,time", ["4.3.2024,9:59:59.5", "4.3.2024,10:00:00", "4.3.2024,10:00:00.5"]),
        ("elapsed", ["00:59.5", "01:00.0", "01:00.5"]),
        ("controller_time", [3.0, 3.5, 4.0]),
        ("dt", [0.5, 0.5, 0.5]),
        ("fps", [2, 2, 2]),
    ],
)
def test_time_is_read_in_each_usual_form(load_text, header, stamps):
    assert_clean(load_text(table(header, stamps)))


def test_the_files_time_wins_over_a_given_rate(load_text):
    assert_clean(load_text(CLEAN, rate=100))


def test_a_rate_is_asked_for_and_never_invented(load_text):
    with pytest.raises(lfd.LfdError, match=r"demo.csv has no time column \(found: x, y\).*rate="):
        load_text("x,y\n1,2\n3,4\n")
    assert_allclose(load_text("x,y\n1,2\n3,4\n", rate=20)[0].time, [0, 0.05])


def test_whole_number_stamps_without_a_unit_are_not_taken_for_seconds(load_text):
    text = "time,x\n" + "".join(f"{10 * step},{step / 7}\n" for step in range(50))
    with pytest.raises(lfd.LfdError, match="no unit"):
        load_text(text)
    assert load_text(text, scale={"time": 0.001})[0].duration == pytest.approx(0.49)
    assert load_text(text, rate=100)[0].duration == pytest.approx(0.49)


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(load_text):
    with pytest.raises(lfd.LfdError, match="no unit"):
        load_text(table("time", 45355.4 + np.arange(3) / 86400))


def test_unnamed_columns_are_numbered_and_one_can_be_the_time(load_text):
    assert load_text(ROWS, rate=1).channels == ("x0", "x1", "x2")
    assert_clean(load_text(ROWS, time="x0", names=["x", "y"]))


def test_pandas_column_numbers_are_a_header_but_a_like_first_sample_is_kept(load_text):
    assert len(load_text("0,1\n0.1,1.1\n0.2,1.3\n", rate=1)[0]) == 3
    with pytest.warns(lfd.LfdWarning, match="numbers the columns"):
        (demo,) = load_text("0,1\n0.5,0.3\n0.6,0.31\n", rate=1)
    assert (len(demo), demo.channels) == (2, ("x0", "x1"))


def test_a_lone_column_of_decimal_commas_is_not_split(load_text):
    assert_array_equal(load_text("x\n0,5\n1,25\n2\n", rate=1)[0].position, [[0.5], [1.25], [2]])


def test_signals_that_are_named_like_bookkeeping_are_kept(load_text):
    (demo,) = load_text("time,T,N,cycle_time\n0,21.5,0.3,.02\n1,21.1,0.1,.01\n2,20.9,0.2,.03\n")
    assert demo.channels == ("T", "N", "cycle_time")


def test_a_demo_column_tells_demos_apart_even_when_interleaved(load_text):
    demos = load_text("Episode,t,x\nb,0,1\na,0,5\nb,1,2\na,1,6\n,2,7\n")
    assert [demo.position.ravel().tolist() for demo in demos] == [[1, 2], [5, 6, 7]]
    assert demos[1].source == "demo.csv, Episode a"


def test_text_that_changes_is_left_out_with_a_warning(load_text):
    with pytest.warns(lfd.LfdWarning, match="grip holds text"):
        (demo,) = load_text("t,x,grip,on\n0,1,open,False\n1,2,shut,True\n")
    assert_array_equal(demo.position, [[1, 0], [2, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER + "\n", "no rows of numbers"),
        (CLEAN.replace("2.5", "oops"), "line 3: x holds 'oops'"),
        ("\n" + CLEAN.replace("0.0", "oops"), "line 3: time holds 'oops'"),
        ("oops,1.5\n0.5,2.5\n0.7,3.5\n", "line 1: x0 holds 'oops'"),
        ("time,x\n0,1 mm\n1,2 mm\n", "line 2: x holds '1 mm'"),
        (CLEAN.replace("2.5", "inf"), "line 3: x holds inf"),
        (CLEAN.replace("1.0,", "0.2,"), "line 4: time runs backwards"),
        (CLEAN.replace("\n0.5", "\n"), "line 3: time holds no readable time"),
        (CLEAN.replace("2.5", "2.5,7"), "line 3 has 4 cells"),
        (CLEAN + "1.5,3\n" + "2.0,1,1\n" * 20, "line 5 has 2 cells"),
        (CLEAN.replace("2.5", '"2.5'), "line 3 has an open quote"),
        (CLEAN.replace(".", ","), "line 1: the header names 3 columns"),
        (HEADER + "\n0,1,2\n", "two or more"),
        (",".join("1" * 20_000) + "\n", "limit of 10,000 columns"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_table_is_refused_with_the_place(load_text, text, message):
    with pytest.raises(lfd.LfdError, match=f"demo.csv.*{message}"):
        load_text(text, rate=1)


@pytest.mark.parametrize("tail", ["2.0", "2.0,0.1", "2.0,0.12345,", "2.0,0.12345,-", "2,0.1,0.54"])
def test_a_torn_last_row_is_refused(load_text, tail):
    text = HEADER + "\n" + "".join(f"{step / 10},0.12345,0.54320\n" for step in range(20))
    with pytest.raises(lfd.LfdError, match="line 22 is cut short"):
        load_text(text + tail)


def test_a_round_last_value_needs_no_line_break(load_text):
    text = HEADER + "\n" + "".join(f"{step / 10},0.12345,0.54321\n" for step in range(20))
    assert load_text(text + "2.0,0.1,1.0")[0].position[-1].tolist() == [0.1, 1.0]


def test_a_large_table_gives_exact_values_and_the_line_of_a_fault(load_text):
    values = np.random.default_rng(0).normal(size=(8000, 2))
    lines = [f"{step / 1000},{x!r},{y!r}\n" for step, (x, y) in enumerate(values.tolist())]
    assert_array_equal(load_text(f"Title\n{HEADER}\n" + "".join(lines))[0].position, values)
    lines[7000] = "\n0.1,0,0\n"
    with pytest.raises(lfd.LfdError, match="line 7003: time runs backwards"):
        load_text(f"{HEADER}\n" + "".join(lines))


def test_tum_trajectories_give_a_named_pose(load_text):
    text = (
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n1.5 1 2 3 0 0 0 1\n1.6 2 2 3 0 0 1 0\n"
    )
    (demo,) = load_text(text, "pose.txt")
    assert demo.channels == ("x", "y", "z", "qx", "qy", "qz", "qw")
    assert_array_equal(demo.position[1], [2, 2, 3, 0, 0, 1, 0])
    assert load_text(text, "pose.txt", channels=["tz", "tx"]).channels == ("tz", "tx")


def test_rtde_logs_are_chosen_from_by_glob(load_text):
    text = "timestamp actual_execution_time actual_q_0 actual_q_1 actual_qd_0\r\n"
    text += "100.0 0.3 1 2 0\r\n100.008 0.2 3 4 0\r\n"
    (demo,) = load_text(text, channels="actual_q_*")
    assert_allclose(demo.time, [0, 0.008])
    assert_array_equal(demo.position, [[1, 2], [3, 4]])


def test_vicon_sections_have_their_own_rates(load_text):
    text = (
        "Devices\n200\n,,Plate,\nFrame,Sub Frame,Fx,Fy\n,,N,N\n1,0,1,2\n1,1,3,4\n2,0,5,6\n\n"
        "Trajectories\n100\n,,S:Tip,,,S:Base,,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
        "1,0,1,2,3,4,5,6\n2,0,1,2,3,4,5,6\n4,0,7,8,9,4,5,6\n\n"
    )
    (markers,) = load_text(text, channels="S:Tip")
    assert markers.channels == ("S:Tip/X", "S:Tip/Y", "S:Tip/Z")
    assert_allclose(markers.time, [0, 0.01, 0.03])
    assert len(load_text(text).channels) == 6
    assert_allclose(load_text(text, topic="Devices")[0].time, [0, 0.005, 0.01])


def test_rostopic_joints_go_by_name_in_each_row(load_text):
    text = "%time,field.header.stamp,field.name0,field.name1,field.position0,field.position1\n"
    (demo,) = load_text(text + "1000000,0,a,b,1,2\n3000000,0,b,a,4,3\n")
    assert demo.channels == ("a", "b")
    assert_allclose(demo.time, [0, 0.002])
    assert_array_equal(demo.position, [[1, 2], [3, 4]])


def test_rostopic_poses_give_the_seven_pose_channels(load_text):
    parts = [f"position.{a}" for a in "xyz"] + [f"orientation.{a}" for a in "xyzw"]
    header = ",".join(["%time", "field.header.seq", *(f"field.pose.{part}" for part in parts)])
    demos = load_text(f"{header}\n1000,1,1,2,3,0,0,0,1\n2000,2,1,2,4,0,0,0,1\n")
    assert demos.channels == ("x", "y", "z", "qx", "qy", "qz", "qw")


def test_plotjuggler_topics_share_its_clock(load_text):
    text = "__time,/a/header/stamp,/a/x,/b/x\n0.0,5.0,0,\n0.1,,,7\n0.2,5.2,2,\n"
    with pytest.warns(lfd.LfdWarning, match="filled in"):
        assert_array_equal(load_text(text)[0].position, [[0, 7], [1, 7], [2, 7]])


def test_a_torn_demo_number_does_not_join_another_demo(load_text):
    with pytest.raises(lfd.LfdError, match="cut short"):
        load_text("time,x,demo\n0,0,1\n1,1,1\n0,0,12\n1,1,12\n2,9,1")


def test_numbered_demos_may_alternate_and_an_encoder_count_is_a_signal(load_text):
    rows = "".join(f"{step % 2},{step / 10},{step * step}\n" for step in range(10))
    demos = load_text("demo,time,encoder_count\n" + rows)
    assert (len(demos), demos.channels) == (2, ("encoder_count",))


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ("# fps: 10\nx,y\n1,5\n2,6\n3,7\n", "x y"),
        ("# take 3\n# time x y\n0 1 5\n# pause\n0.1 2 6\n0.2 3 7\n", "x y"),
        ("dt,0.1\nx,y\n1,5\n2,6\n3,7\n", "x y"),
        ("# time, x, y\n0 1 5\n0.1 2 6\n0.2 3 7\n", "x y"),
        ("time,x,y\n0,1,5\n0.1,2,6 # grasp\n0.2,3,7\n", "x y"),
        ("time,x,y\n23:59:59.9,1,5\n00:00:00.0,2,6\n00:00:00.1,3,7\n", "x y"),
        ("tv_sec,tv_usec,x,y\n7,900000,1,5\n8,0,2,6\n8,100000,3,7\n", "x y"),
        ("time,x,T\n0,1,5\n0.1,2,6\n0.2,3,7\n", "x T"),
        ("link,time,x,y\na,0,1,5\n#a,0.05,9,9\na,0.1,2,6\na,0.2,3,7", "x y"),
    ],
    ids=lambda value: value[:16],
)
def test_more_ways_to_write_the_same_samples(load_text, text, channels):
    (demo,) = load_text(text)
    assert demo.channels == tuple(channels.split())
    assert demo.time == pytest.approx([0, 0.1, 0.2])
    assert_array_equal(demo.position, [[1, 5], [2, 6], [3, 7]])


def test_one_row_a_channel_is_not_taken_for_two_samples(load_text):
    with pytest.raises(lfd.LfdError, match="2 rows of 100 values"):
        load_text(2 * (",".join(["0.5"] * 100) + "\n"), rate=100)


@pytest.mark.parametrize("n_rows", [20, 20_000])
def test_stray_quotes_in_a_text_column_swallow_no_rows(load_text, n_rows):
    rows = [f"{step / 100},base,{step}.5\n" for step in range(n_rows)]
    rows[-9], rows[-5] = rows[-9].replace("base", '"base'), rows[-5].replace("base", 'base"')
    with pytest.raises(lfd.LfdError, match="open quote"):
        load_text("time,link,x\n" + "".join(rows))


@pytest.mark.parametrize(
    "row",
    [
        "14.03.2024 10:00:0{}.5,a,0.{}",
        "14 Mar 2024 10:00:0{},a,0.{}",
        "2024-03-14 10:00:0{};a;0,{}",
    ],
)
def test_a_date_with_spaces_does_not_hide_the_separator(load_text, row):
    header = "timestamp;demo;x" if ";" in row else "timestamp,demo,x"
    (demo,) = load_text("\n".join([header, *(row.format(n, n) for n in range(5))]) + "\n")

    assert np.c_[demo.time, demo.position].tolist() == [[n, n / 10] for n in range(5)]


def test_a_stray_separator_never_costs_a_column_in_silence(load_text):
    with pytest.raises(lfd.LfdError, match=r"line 2: y holds '1\.5,'"):
        load_text("# time x y\n" + "".join(f"0.{n} 0.{n} 1.5,\n" for n in range(9)), "a.txt")
