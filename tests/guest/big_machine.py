"""Measuring the recorder by what a guest has free, which leaves out no map, ring or perf buffer."""

# `peak NAME OPTIONS...` records in NAME. The workload finds the recorder's pid in RECORDER_PID.
PEAK = """
free_kb() { { read line; read name free unit; } < /proc/meminfo; }
peak() {
    free_kb
    before=$free least=$free
    sh -c 'export RECORDER_PID=$$
        exec kerntax-record --runs 1 --warmup 0 --no-calibration -o "$@"' sh "$@" &
    while kill -0 $! 2> /dev/null; do
        free_kb
        [ $free -ge $least ] || least=$free
        sleep 0.1
    done
    wait $!
    echo $((before - least)) > $1.kb
    sleep 2
}
"""


def peak_mb(results, name):
    return int((results / f"{name}.kb").read_text()) * 1024 / 1e6
