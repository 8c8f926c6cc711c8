"""Questions that tests ask of a ledger."""

from tests.conftest import ROOT

EVENTS = ROOT / "build" / "programs" / "events"


def total(ledger, column, kind, *names):
    """The sum of a column over a kind of state, or over some of its names."""
    rows = ledger[(ledger["kind"] == kind) & (ledger["name"].isin(names) | (not names))]
    return int(rows[column].sum())


def count(ledger, kind, *names):
    return total(ledger, "count", kind, *names)


def time_ns(ledger, kind, *names):
    return total(ledger, "time_ns", kind, *names)


def assert_states_add_up(recording):
    """Each thread's states fill its lifetime, and nothing was lost."""
    threads = recording.threads().set_index("thread").sort_index()
    lifetime_ns = threads["end_ns"] - threads["start_ns"]
    booked_ns = recording.ledger().groupby("thread")["time_ns"].sum()
    assert sorted(booked_ns.index) == sorted(lifetime_ns.index)
    assert ((booked_ns - lifetime_ns).abs() <= 0.01 * lifetime_ns).all()
    blocks = recording.ledger().groupby(["thread", "start_ns", "end_ns"], as_index=False)
    blocks = blocks["time_ns"].sum()
    assert blocks[blocks["time_ns"] > blocks["end_ns"] - blocks["start_ns"]].empty
    assert recording.runs["lost"].sum() == 0, recording.runs["losses"].tolist()
