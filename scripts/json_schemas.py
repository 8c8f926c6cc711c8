"""Write the JSON Schema of each command's `--json` into the package, from the declared types."""

import json
from pathlib import Path
from typing import Any

import msgspec

from kerntax.reports.json.bill import BillsJson
from kerntax.reports.json.bisect import BisectJson
from kerntax.reports.json.comparison import CompareJson
from kerntax.reports.json.estimate import EstimateJson
from kerntax.reports.json.hosts import HostsJson
from kerntax.reports.json.plans import BootsJson, SuiteListJson
from kerntax.reports.json.report import ReportJson
from kerntax.reports.json.status import StatusJson
from kerntax.reports.json.ticks import TicksJson
from kerntax.reports.json.top import TopJson

FOLDER = Path(__file__).resolve().parent.parent / "analysis/kerntax/schemas"
TYPES = {
    "bill": BillsJson,
    "bisect": BisectJson,
    "boots": BootsJson,
    "compare": CompareJson,
    "estimate": EstimateJson,
    "hosts": HostsJson,
    "report": ReportJson,
    "status": StatusJson,
    "suite-list": SuiteListJson,
    "ticks": TicksJson,
    "top": TopJson,
}


def schema_of(shape: type) -> dict[str, Any]:
    """msgspec describes what it would read. We only write, so a key with a default is there too."""
    schema = msgspec.json.schema(shape)
    for definition in schema["$defs"].values():
        definition.pop("description", None)  # a docstring speaks of Python's names
        for key, value in definition.get("properties", {}).items():
            if "default" in value:
                del value["default"]
                definition["required"].append(key)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    for name, shape in TYPES.items():
        (FOLDER / f"{name}.schema.json").write_text(json.dumps(schema_of(shape), indent=2) + "\n")
