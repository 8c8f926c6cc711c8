"""The JSON of `bill`."""

from collections.abc import Sequence

from msgspec import Struct

from kerntax.explain.bill.results import Bill, Line, Part
from kerntax.model.notices import Notice
from kerntax.reports.json.shapes import fields_of, filled


class PartJson(fields_of(Part, without=["weights", "occasions", "stacks"])):
    pass


class LineJson(fields_of(Line, without=["parts"])):
    parts: list[PartJson]


class BillJson(fields_of(Bill, without=["lines", "notices", "subject"])):
    lines: list[LineJson]


class BillsJson(Struct):
    bills: list[BillJson]
    warnings: tuple[Notice, ...]


def bill_json(bill: Bill) -> BillJson:
    lines = [
        filled(LineJson, line, parts=[filled(PartJson, part) for part in line.parts])
        for line in bill.lines
    ]
    return filled(BillJson, bill, lines=lines)


def bills_json(bills: Sequence[Bill], notices: Sequence[Notice]) -> BillsJson:
    return BillsJson([bill_json(bill) for bill in bills], tuple(notices))
