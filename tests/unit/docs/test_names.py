"""The options, keys, warnings and other names that the manual shows are the product's."""

import json
import re
import tomllib
from collections import defaultdict
from importlib.resources import files

import pytest

import kerntax
from kerntax.cli.main import COMMANDS, main
from kerntax.model.mitigations.table import MITIGATIONS
from kerntax.model.modes import BOOT_MODES
from kerntax.model.states import RECORDED_KINDS
from tests.conftest import ROOT
from tests.manual import MANUAL, REFERENCE, code_in, first_column, rows, tokens
from tests.unit.recordings import World, write_recording

OTHER_PROGRAMS_OPTIONS = {
    *("--interpreted-frames-native-stack", "--perf-basic-prof", "--preserve-env"),
    *("--api-key", "--benchmark-verbose", "--call-graph"),
    *("--eh-frame-hdr", "--export-json", "--table", "--write_lat_log"),
}
QUOTED = [text for page in MANUAL for token in tokens(page) for text in code_in(token)]


def options_of(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^  (-\S+(?: \S+)*)", capsys.readouterr().out, re.MULTILINE)
    return set(re.findall(r"(?<!\S)--?[a-z][\w-]*", " ".join(listed)))


def documented_options():
    """Each table of options follows a sentence such as "For `run` and `record`."."""
    options = defaultdict(lambda: {"-h", "--help"})
    for row in rows(REFERENCE / "commands.md"):
        if row.title == "Option":
            for command in re.findall(r"`(\w+)`", row.introduction.split(".")[0]):
                options[command] |= {text.split()[0] for text in row.cells[0]}
    return options


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_exactly_the_options_of_each_command(command, capsys):
    assert documented_options()[command] == options_of(command, capsys)


def test_no_page_shows_an_option_or_command_that_does_not_exist():
    options = documented_options()
    assert set(options) | {"completion"} == set(COMMANDS)  # that one has no options
    shown = set(re.findall(r"--[a-z][\w-]*", " ".join(QUOTED)))
    assert shown - OTHER_PROGRAMS_OPTIONS - set().union(*options.values()) == set()


def objects(schema, definitions):
    """The kinds of object that a schema allows, through references, unions and lists."""
    if "$ref" in schema:
        yield from objects(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    elif schema.get("type") == "object":
        yield schema
    else:
        for inner in filter(None, [*schema.get("anyOf", ()), schema.get("items")]):
            yield from objects(inner, definitions)


def keys_at(document, path):
    schema = json.loads((files("kerntax") / f"schemas/{document}.schema.json").read_text())
    found = list(objects(schema, schema["$defs"]))
    for key in filter(None, path.split(".")):
        inner = [
            one.get("properties", {}).get(key, one.get("additionalProperties")) for one in found
        ]
        found = [one for each in filter(None, inner) for one in objects(each, schema["$defs"])]
    return {key for one in found for key in one.get("properties", ())}


def test_every_json_key_exists(tmp_path, capsys):
    """The schemas have tests against real output, but leave the keys of a report's groups open."""
    assert main(["report", "--json", str(write_recording(tmp_path, {"default": World()}))]) == 0
    groups = json.loads(capsys.readouterr().out)["modes"]["default"]["by"]
    open_keys = {f"modes.*.by.{by}": set(found[0]) for by, found in groups.items()}
    shown, missing = 0, []
    for row in rows(REFERENCE / "json.md"):
        document = {"run --ladder": "boots"}.get(row.heading, row.heading)
        for path in row.cells[0] or [""]:
            shown += len(row.cells[1])
            keys = open_keys.get(path) or keys_at(document, path)
            missing += [(document, path, key) for key in set(row.cells[1]) - keys]
    assert shown > 300
    assert missing == []


def test_the_reference_lists_the_warnings_that_the_code_gives():
    paths = [*ROOT.glob("analysis/**/*.py"), *ROOT.glob("tools/recorder/**/*.c")]
    source = "".join(path.read_text() for path in paths)
    documented = first_column(REFERENCE / "warnings.md", "Code")
    assert [code for code in documented if f'"{code}"' not in source] == []
    given = set(re.findall(r'(?:Notice|warn\w*)\(\s*(?:\w+,\s*)?"([a-z-]+)",', source))
    assert len(given) > 50
    assert given - documented == set()


def test_the_reference_lists_every_mitigation_mode_and_kind_of_state():
    page = REFERENCE / "mitigations.md"
    assert first_column(page, "Name") == set(MITIGATIONS)
    assert first_column(page, "Mode") == set(BOOT_MODES)
    assert first_column(REFERENCE / "method.md", "Kind") == set(RECORDED_KINDS)


def test_the_manual_shows_exactly_the_public_python_names():
    page = (REFERENCE / "python.md").read_text()
    shown = re.findall(r"\bkerntax\.(?!h\b)(\w+)\b(?![.\w]* import|\.\w)", page)
    assert set(shown) == set(kerntax.__all__)
    assert all(getattr(kerntax, name) for name in shown)


def test_the_shipped_suites_have_the_workloads_that_the_reference_lists():
    listed = {
        row.cells[0][0]: set(row.cells[1])
        for row in rows(REFERENCE / "suites.md")
        if row.title == "Suite"
    }
    shipped = {
        path.name.removesuffix(".toml"): {
            workload["name"] for workload in tomllib.loads(path.read_text())["workload"]
        }
        for path in files("kerntax.suites.shipped").iterdir()
        if path.name.endswith(".toml")
    }
    assert listed == shipped
