"""Watt logs as meters and people save them."""

import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerntax import InputError
from kerntax.timing import TimingOptions
from kerntax.timing.watt_log import read_watt_log

START = 1770127200  # 2026-02-03 14:00:00 UTC, and 15:00 in the tests' local time


@pytest.fixture(autouse=True)
def local_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "meter.csv"

    def read(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return read_watt_log(path, TimingOptions(**options), START)

    return read


def rows(row):
    """Three readings, a second apart. `{s}` is the second and `{w}` the whole watts."""
    return "".join(row.format(s=second, w=40 + second) + "\n" for second in range(3))


LOGS = {
    "seconds": rows("177012720{s},{w}.5"),
    "milliseconds": "timestamp_ms,power_w\n" + rows("177012720{s}000,{w}.5"),
    "nanoseconds": "watts\tns\n" + rows("{w}.5\t177012720{s}000000000"),
    "decimal commas": "\ufeffZeit;Leistung\r\n" + rows("177012720{s},0;{w},5\r"),
    "zulu": "time,volts,amps,watts,Wh\n" + rows("2026-02-03T14:00:0{s}Z,230,0.2,{w}.5,7"),
    "offset": rows("2026-02-03T19:30:0{s}.000+05:30,{w}.5"),
    "date -Ins": rows("2026-02-03T09:00:0{s},000000000-0500;{w},5"),
    "local": "Meter 7, exported 2026-02-04 09:00\n\nTime,P\n" + rows("2026-02-03 15:00:0{s},{w}.5"),
    "offset from UTC": rows("2026-02-03 16:00:0{s} UTC+2,{w}.5"),
    "zone in the header": "Time (UTC),W\n" + rows("2026-02-03 14:00:0{s},{w}.5"),
    "offset in the header": '"Time, GMT-05:00",W\n' + rows("02/03/26 09:00:0{s} AM,{w}.5"),
    "day first": "Datum;Zeit;Power [W]\n" + rows("3.2.2026;15:00:0{s},0;{w},5"),
    "month first": rows('"2/3/2026 3:00:0{s} PM","{w}.5"'),
    "date(1)": rows("Tue Feb  3 14:00:0{s} UTC 2026,{w}.5"),
    "month's name": rows("03-Feb-2026 15:00:0{s},{w}.5"),
    "short year": rows("03-Feb-26 15:00:0{s} PM,{w}.5"),
    "long names": rows('"Tuesday, February 3, 2026 3:00:0{s} PM",{w}.5'),
    "unit in cells": "timestamp, power.draw\n" + rows("2026/02/03 15:00:0{s}.000, {w}.50 W"),
    "milliwatts": "time,power_mW,power factor\n" + rows("177012720{s},{w}500,0.9"),
    "row of units": "time,U,load\ns,V,kW\n" + rows("177012720{s},230,0.0{w}5"),
    "blanks": "# time power (mW)\n" + rows("2026-02-03  15:00:0{s}   {w}500"),
    "newest first": "".join(reversed(rows("177012720{s},{w}.5").splitlines(True))),
    "still being written": rows("177012720{s},{w}.5") + "17701272",
}


@pytest.mark.parametrize("text", LOGS.values(), ids=LOGS)
def test_every_spelling_gives_the_same_readings(read, text):
    log = read(text)
    assert log.seconds.tolist() == [START, START + 1, START + 2]
    assert log.watts == pytest.approx([40.5, 41.5, 42.5])
    assert log.notices == ()


def test_utf_16(read):
    assert read(LOGS["zulu"], "utf-16").watts.tolist() == [40.5, 41.5, 42.5]


def test_dropouts_are_left_out_and_repeats_averaged(read):
    log = read(f"t,V,W\n{START},230,\n{START + 1},230,10\n{START + 1},230,20\n{START + 2},230,30\n")
    assert (log.seconds - START).tolist() == [1, 2]
    assert log.watts.tolist() == [15, 30]
    assert [notice.code for notice in log.notices] == ["watt-log-lines", "watt-log-repeats"]


@pytest.mark.parametrize(
    "stamp", ["2026-02-03 14:61", "2026-02-03 14:00:011", "Feb 2026 14:00", "2026-02-03 14:00 IST"]
)
def test_a_time_that_is_damaged_or_not_whole_is_left_out(read, stamp):
    log = read(f"{LOGS['offset']}{stamp},7\n")
    assert (len(log.seconds), [notice.code for notice in log.notices]) == (3, ["watt-log-lines"])


@pytest.mark.parametrize(
    ("spelling", "stamp"),
    [
        ("date(1)", "Tue Feb  3 14:00:05 UTC 0026"),
        ("date(1)", "Tue Feb 3 1 4:00:05 UTC"),
        ("month's name", "03 Feb 20 15:00:05"),
        ("month's name", "03-Feb-026 15:00:05"),
        ("month's name", "03Feb26 15:00:05"),
        ("month's name", "03-Feb-2026 1 5:00:05"),
        ("month first", "22/3/2026 3:00:05 PM"),
        ("offset", "2026-02-03T1.5:00:05+05:30"),
        ("offset", "2026-02-03T-9:30:05+05:30"),
        ("offset", "2026-02-03T19:30:05 0530"),
    ],
)
def test_a_mangled_date_is_not_guessed_at(read, spelling, stamp):
    log = read(f"{LOGS[spelling]}{stamp},7\n")
    assert (len(log.seconds), [notice.code for notice in log.notices]) == (3, ["watt-log-lines"])


def test_all_dates_are_read_in_one_order(read):
    log = read("12/02/2026 00:00Z,1\n13/02/2026 00:00Z,1\n")
    assert log.seconds[1] - log.seconds[0] == 86400


def test_the_hour_that_winter_time_repeats_is_left_out(read):
    log = read("".join(f"2026-10-25 {hour:02}:30,50\n" for hour in (1, 2, 2, 3)))
    assert log.seconds[1] - log.seconds[0] == 3 * 3600
    assert [notice.code for notice in log.notices] == ["watt-log-lines"]


def test_a_long_log_without_a_zone_needs_evidence_of_one(tmp_path, monkeypatch):
    monkeypatch.delenv("TZ")
    time.tzset()
    path = tmp_path / "meter.csv"

    def read(reach_s, written_s):
        moments = (time.localtime(START + step) for step in (-reach_s, reach_s))
        path.write_text("".join(time.strftime("%F %T,50\n", moment) for moment in moments))
        os.utime(path, (START + written_s, START + written_s))
        return (read_watt_log(path, TimingOptions(), START).seconds - START).tolist()

    assert read(600, written_s=90_000) == [-600, 600]
    assert read(7200, written_s=7201) == [-7200, 7200]
    with pytest.raises(InputError, match=r"name no zone.*TZ=UTC"):
        read(7200, written_s=3600)


@pytest.mark.parametrize("column", ["Outlet 2 (W)", "outlet_2_w", "3"])
def test_one_of_several_powers_must_be_chosen(read, column):
    text = "time,Outlet 1 (W),Outlet 2 (W)\n" + rows("177012720{s},7,{w}")
    with pytest.raises(InputError, match=r"several columns.*--watt-column.*'Outlet 2"):
        read(text)
    assert read(text, watt_column=column).watts.tolist() == [40, 41, 42]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("time,watts\n" + rows("{s},{w}"), "time since the start"),
        ("time,watts\n" + rows("15:00:0{s},{w}"), "time of day"),
        ("time,kWh\n" + rows("177012720{s},{w}"), "no column could be the power"),
        ("time,watts\n" + rows("177012720{s},{w},5"), "--watt-column"),
        (rows("177012720{s},-{w}"), "line 1: '-40' .* not a power"),
        (rows("177012720{s}\t{w},500"), "--decimal"),
        (f"{START};998\n{START + 1};1,004\n", "line 2: '1,004' .* --decimal"),
        ("t,outlet,W\n" + rows("177012720{s},1,{w}\n177012720{s},2,7"), "names 2 meters"),
        (rows("1.77013E+09,{w}"), "all their digits"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_reason(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.slow
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(LOGS.values())), st.data())
def test_a_damaged_log_is_read_or_refused(read, text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.text('09,;:.-e" \n\tWé\xa0٣#', max_size=4))
        text = text[:at] + patch + text[at + data.draw(st.integers(0, 12)) :]
    try:
        log = read(text)
    except InputError as error:
        assert "meter.csv" in str(error)
    else:
        assert (log.seconds[1:] > log.seconds[:-1]).all() and (log.watts >= 0).all()
