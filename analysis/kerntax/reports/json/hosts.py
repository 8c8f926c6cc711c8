"""The JSON of a command on several hosts."""

from collections.abc import Sequence

from msgspec import Struct

from kerntax.explain.hosts import HostResult
from kerntax.reports.json.bill import BillsJson, bills_json
from kerntax.reports.json.comparison import CompareJson, compare_json


class HostJson(Struct):
    host: str
    error: str | None
    result: CompareJson | None
    bill: BillsJson | None


class HostsJson(Struct):
    hosts: list[HostJson]


def hosts_json(results: Sequence[HostResult]) -> HostsJson:
    return HostsJson([_host(result) for result in results])


def _host(result: HostResult) -> HostJson:
    compared = result.compared
    if compared and compared.billed:
        bills = bills_json(compared.asked_bills, compared.notices_with_bills)
        return HostJson(result.label, result.error, None, bills)
    return HostJson(result.label, result.error, compare_json(compared) if compared else None, None)
