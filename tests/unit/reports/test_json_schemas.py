"""The schemas that ship are those of the declared types, and real output obeys them."""

import json
import tarfile
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
from jsonschema import Draft202012Validator, ValidationError

from kerntax.cli.main import main
from kerntax.explain.top.prices import CounterPrices
from kerntax.explain.top.rates import rates_of
from kerntax.explain.top.window import COUNTERS, Window
from kerntax.render.terminal import print_json
from kerntax.reports.json.top import top_json
from scripts.json_schemas import TYPES, schema_of
from tests.unit.recordings import World
from tests.unit.whole_recordings import write_whole_recording

SCHEMAS = files("kerntax") / "schemas"


def shipped(name):
    return json.loads((SCHEMAS / f"{name}.schema.json").read_text())


def validate(name, document):
    """Stricter than the schema, which leaves room for the keys of later releases."""
    schema = shipped(name)
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False
    Draft202012Validator(schema).validate(document)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with tarfile.open(Path(__file__).parents[1] / "kept/format-1.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder / "suite")
    worlds = {"default": World(), "ibpb": World(user=9e6)}
    write_whole_recording(folder / "modes", worlds, rounds=3)
    (folder / "dump").write_text("meltdown:Mitigation: PTI\nmds:Something new\n")
    (folder / "times.csv").write_text("time_ms\n1\n2\n9\n")
    return folder


@pytest.fixture
def printed(inputs, capsys, monkeypatch):
    monkeypatch.chdir(inputs)

    def run(command, *words):
        assert main([command, "--json", *words]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_shipped_schemas_are_those_of_the_types():
    assert {file.name for file in SCHEMAS.iterdir()} == {f"{name}.schema.json" for name in TYPES}
    for name, shape in TYPES.items():
        Draft202012Validator.check_schema(shipped(name))
        assert shipped(name) == schema_of(shape), "run scripts/json_schemas.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("compare", "compare suite"),
        ("compare", "compare modes --ladder"),
        ("report", "report suite/002-pti/001-ticks"),
        ("report", "report modes"),
        ("ticks", "ticks suite/002-pti/001-ticks"),
        ("ticks", "ticks times.csv"),
        ("estimate", "estimate suite/001-nopti/001-ticks --calibration suite/002-pti/001-ticks"),
        ("status", "status --from dump"),
        ("status", "status --from suite/002-pti/001-ticks"),
        ("suite-list", "suite --list os"),
        ("boots", "run --ladder --mode default --mode nopti -o out -- true"),
    ],
)
def test_a_command_obeys_its_schema(printed, name, command):
    validate(name, printed(*command.split()))


@pytest.mark.parametrize("by", ["process", "cgroup"])
def test_top_obeys_its_schema(capsys, by):
    tasks = {"pid": [0, 7], "name": ["swapper", "job"], "cgroup": 1}
    window = Window(10**9, 3 * 10**8, 1, pd.DataFrame(tasks | dict.fromkeys(COUNTERS, 5)))
    prices = CounterPrices({"syscalls": 90.0}, {}, "default")
    print_json(top_json(rates_of(window, prices, by, {1: "/"}), prices, "now", None))
    document = json.loads(capsys.readouterr().out)
    validate("top", document)
    assert ["pid" in row for row in document["rows"]] == [by == "process"] * 2


def test_a_missing_key_or_a_wrong_type_is_refused(printed):
    document = printed("compare", "modes")
    one = document["comparisons"][0]
    for broken in one | {"runs": 2.5}, {key: one[key] for key in one if key != "p_value"}:
        with pytest.raises(ValidationError):
            validate("compare", document | {"comparisons": [broken]})


def test_a_name_that_is_not_utf8_is_escaped(printed):
    assert printed("ticks", "caf\udce9=times.csv")["series"][0]["mode"] == "caf\udce9"
