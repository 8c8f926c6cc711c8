"""Small timing files in every format, all with the same tick times."""

import json

from kerntax.timing import TimingOptions, read_timing_sources

SAMPLE_FOLDERS = (
    *("ab-tsv", "factorio-csv", "factorio-verbose", "fio-lat"),
    *("hyperfine", "mangohud", "presentmon"),
)
NEEDS_UNIT = {
    "factorio-csv/mulark-60.csv",
    "fio-lat/fio2-ceph-usec_lat.log",
    "fio-lat/fio3-randrw-avg1000_lat.1.log",
}

TIMES_MS = [12, 15, 11, 19, 13, 17]
TIMES_NS = [time * 1e6 for time in TIMES_MS]


def lines(header, row, times=TIMES_MS):
    rows = (row.format(n=n, ms=ms, ns=ms * 10**6, fps=1000 / ms) for n, ms in enumerate(times))
    return "".join(f"{line}\n" for line in (*filter(None, [header]), *rows))


def hyperfine(**commands):
    results = [{"command": command, "times": times} for command, times in commands.items()]
    return json.dumps({"results": results}, indent=1)


def factorio_run(times=TIMES_MS):
    return lines("tick,timestamp,wholeUpdate,gameUpdate,", "t{n},{n}0000060,{ns},{ms}000,", times)


FILES = {
    "plain": lines("workload,mode,run,tick,time_ns", "map,off,0,{n},{ns}"),
    "fractions": lines("tick,time_s,note", "{n},0.0{ms},x"),
    "one-column": lines("time_ms", "{ms}"),
    "factorio": '   0.001 Program arguments: "factorio" "--benchmark"\n' + factorio_run(),
    "factorio-csv": lines("tick,run,wholeUpdate,trains", "{n},0,{ns},100"),
    "fio": lines("", "{n}0, {ns}, 0, 4096, 0"),
    "ab": lines(
        "starttime\tseconds\tctime\tdtime\tttime\twait",
        "Mon Jan 01 00:00:0{n} 2024\t170406720{n}\t0\t{ms}\t{ms}\t3",
    ),
    "mangohud": "os,cpu,gpu,ram,kernel,driver\nLinux,A CPU,A GPU,1024,6.1,\n"
    + lines("fps,frametime,cpu_load,elapsed", "{fps:.2f},{ms}.0,5,{n}0000001"),
    "presentmon": lines(
        "Application,ProcessID,SwapChainAddress,MsBetweenPresents,MsUntilDisplayed",
        "game.exe,7,0xA0,{ms}.0000,NA",
    ),
    "hyperfine": hyperfine(sleep=[time / 1000 for time in TIMES_MS]),
}


def read_timing_file(path, options=None):
    return read_timing_sources([(None, path)], options)


def read(folder, content, name="times.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_timing_file(path, TimingOptions(**options))


def times_of(series):
    return [round(time) for one in series for time in one.ticks["time_ns"]]


def codes_of(series):
    return list(dict.fromkeys(notice.code for one in series for notice in one.notices))
