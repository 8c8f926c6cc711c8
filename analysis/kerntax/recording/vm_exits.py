"""What a ledger's rows of VM exits mean, beyond what they hold on disk."""

import pandas as pd

from kerntax.model.states import EXIT_HANDLER, Kind

_WITHIN_EXIT = f"{Kind.VMEXIT}: "


def with_exits(ledger: pd.DataFrame) -> pd.DataFrame:
    """With `to_entry_ns`, and with each exit's user time if its thread entered the guest again.

    The probes cannot know that while the handler runs, so its older rows are of kind `user`.
    """
    exits = (ledger["kind"] == Kind.VMEXIT).to_numpy()
    if not exits.any():
        return ledger.assign(to_entry_ns=0)
    ledger = ledger.assign(to_entry_ns=ledger["pages"] * exits, pages=ledger["pages"] * ~exits)
    within = (ledger["kind"] == Kind.USER) & ledger["other"].str.startswith(_WITHIN_EXIT)
    guests, rows = ledger[ledger["kind"] == Kind.GUEST], ledger[within]
    last_ns = rows["thread"].map(guests.groupby("thread")["start_ns"].max())
    handlers = rows[rows["end_ns"] <= last_ns]
    reasons = handlers["other"].astype(str).str.removeprefix(_WITHIN_EXIT)
    for column, words in ("name", sorted({*reasons})), ("other", ["", EXIT_HANDLER]):
        known = ledger[column].cat.categories
        ledger[column] = ledger[column].cat.set_categories(known.union(words, sort=False))
    ledger.loc[within, "other"] = ""
    ledger.loc[handlers.index, "kind"] = Kind.VMEXIT.value
    ledger.loc[handlers.index, "name"] = reasons.to_numpy()
    ledger.loc[handlers.index, "other"] = EXIT_HANDLER
    return ledger


def in_handler(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows are of user code that handles a VM exit."""
    return (rows["kind"] == Kind.VMEXIT) & (rows["other"] == EXIT_HANDLER)
