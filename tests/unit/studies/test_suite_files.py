"""Reading, checking and expanding suite files, and the options of `kerntax suite`."""

import json
import subprocess

import pytest

from kerntax.cli.main import main
from kerntax.machine import Machine
from kerntax.model.errors import InputError
from kerntax.model.modes import parse_mode
from kerntax.recording.suite_journal import BootEntry, Journal
from kerntax.studies.by_hand import possible_now
from kerntax.studies.suites.definition import read_suite
from kerntax.studies.suites.expansion import built_in_values, expand, parse_settings, select

ONE = '[[workload]]\nname = "w"\ncommand = ["true"]\n'
SWEPT = """
[values]
rows = 100
unused = 1
[quick]
rows = 5

[[workload]]
name = "boost"
command = ["echo", "{method}", "{threads}", "{rows}"]
sweep = { method = ["exact", "hist"], threads = [1, 2, 16] }
quick = { threads = [1, 16] }

[[workload]]
name = "plain"
command = "echo {text} ${HOME} {{kept}} {cores}"
values = { text = "a b; c", cores = "{cpus}" }
"""


@pytest.fixture
def write(tmp_path):
    def run(text):
        path = tmp_path / "mine.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return run


@pytest.fixture
def workloads(write):
    def run(text, *settings, quick=False):
        suite = read_suite(write(text))
        found = expand(suite, quick=quick, settings=parse_settings(settings, suite))
        return {one.name: one for one in found}

    return run


def test_sweeps_are_crossed_in_the_order_of_the_file(workloads):
    found = workloads(SWEPT)
    crossed = [f"boost method={m} threads={t}" for m in ("exact", "hist") for t in (1, 2, 16)]
    assert list(found) == [*crossed, "plain"]
    assert found[crossed[4]].parameters == {"method": "hist", "threads": 2}
    assert found[crossed[4]].recipe().command == ("echo", "hist", "2", "100")


def test_quick_replaces_values_and_lists_and_set_replaces_both(workloads):
    quick = workloads(SWEPT, quick=True)
    assert len(quick) == 5
    assert quick["boost method=hist threads=16"].recipe().command[-1] == "5"
    chosen = workloads(SWEPT, "rows=7", "threads=3", "method=hist", quick=True)
    assert list(chosen) == ["boost method=hist threads=3", "plain"]
    assert chosen["boost method=hist threads=3"].recipe().command[-1] == "7"


def test_a_repeated_set_sweeps_only_the_workloads_that_use_the_value(workloads):
    found = workloads(SWEPT, "method=hist", "threads=1", "rows=10", "rows=010")
    assert [one.parameters.get("rows") for one in found.values()] == [10, "010", None]


def test_values_stay_one_word_in_a_shell_and_are_not_filled_twice(workloads):
    for settings, text in ((), "a b; c"), (["text=$(id) '{port}'"], "$(id) '{port}'"):
        command = workloads(SWEPT, *settings)["plain"].recipe({"cpus": "4", "port": "1"}).command
        said = subprocess.check_output(command, env={"HOME": "/home"}, text=True)
        assert said == f"{text} /home {{kept}} 4\n"


def test_only_takes_globs_and_a_sweeps_own_name(workloads):
    found = list(workloads(SWEPT).values())
    assert len(select(found, ["boost"])) == 6
    assert len(select(found, ["*threads=1", "plain"])) == 3
    with pytest.raises(InputError, match=r"matches no workload\. Did you mean 'boost'"):
        select(found, ["plain", "bost"])


def test_the_digest_follows_the_work_alone(workloads):
    def digest(more):
        return workloads(f'{ONE}tick = "marker"\n{more}')["w"].digest

    assert digest("") == digest("skip_ticks = 3") == digest('needs = [{ program = "sh" }]')
    changes = "", 'setup = "x"', "env = { A = 1 }", 'files = { a = "" }', "one_cpu = true"
    assert len(set(map(digest, changes))) == len(changes)


def test_needs_name_what_is_missing_and_its_package(write, tmp_path, monkeypatch):
    suite = read_suite(
        write("""[[workload]]
        name = "w"
        command = ["{game}"]
        needs = [{ program = "no-such", package = "deb" }, { module = "no_such", package = "whl" },
                 { module = "json" }, { file = "{suite_dir}/mine.toml" }, { program = "sh" },
                 { value = "game", hint = "its binary" }]""")
    )

    def complaints(*settings):
        [one] = expand(suite, settings=parse_settings(settings, suite))
        return [
            need.complaint for need, met in one.needs(built_in_values(suite, 1)).items() if not met
        ]

    assert complaints() == [
        "the program no-such is missing: install the package deb",
        "the Python module no_such is missing: install the pip package whl",
        "needs --set game=VALUE (its binary)",
    ]
    assert complaints("game=/no/game")[2:] == ["the program /no/game is missing"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "game").touch(0o755)
    assert parse_settings(["game=./game"], suite) == {"game": [str(tmp_path / "game")]}
    assert complaints("game=./game")[2:] == []


WIDE = ", ".join(f"v{number} = [1, 2, 3, 4]" for number in range(200))
BAD = [
    ("", "has no workload"),
    ("[workload]\nname = 'w'", r"\[\[workload\]\]"),
    ("name = ", "not valid TOML.*line 1|not valid TOML.*end of document"),
    (b"\xff\xfe", "not UTF-8"),
    ("a = " + "[" * 5000, "nested too deeply"),
    ("#" * (2 << 20), "larger than"),
    (f"descripton = 'x'\n{ONE}", "descripton is not a key here. Did you mean 'description'"),
    (f"{ONE}comand = 1", "workload 'w': comand is not a key here. Did you mean 'command'"),
    ("[[workload]]\ncommand = 'x'", "workload 1: name is missing"),
    ("[[workload]]\nname = 'w'\ncommand = []", "workload 'w': command must be given"),
    ('[[workload]]\nname = "a\\nb"\ncommand = "x"', "name must be one line"),
    (f"{ONE}setup = 'echo {{prot}}'", r"setup uses \{prot\}, which has no value.*'port'"),
    (f'{ONE}setup = "a\\u0000"', "setup must be text.*at most.*NUL"),
    (f"{ONE}server = 'x'", "server needs ready"),
    (f"{ONE}ops = 0", "ops must be a number above 0"),
    (f"{ONE}ops = 1\nops_pattern = 'x'", "keep one"),
    (f"{ONE}tick = 'markr'", "tick must be marker"),
    (f"{ONE}tick = 'log:nothing'", "tick must be marker"),
    (f"{ONE}tick = 'marker'\nskip_ticks = -1", "skip_ticks must be a whole number"),
    (f"{ONE}one_cpu = 'yes'", "one_cpu must be true or false"),
    (f"{ONE}sweep = {{ a = [] }}", "sweep.a must be a list"),
    (f"{ONE}sweep = {{ a = [1, 1] }}", "2 workloads are called 'w a=1'"),
    (f"{ONE}sweep = {{ {WIDE} }}", "beyond 999 workloads"),
    (f"{ONE}values = {{ a = [1] }}", "values.a must be text.*Lists go in sweep"),
    (f"{ONE}values = {{ a = nan }}", "values.a must be.*an ordinary number"),
    (f"{ONE}values = {{ port = 1 }}", "values.port is a built-in"),
    (f"{ONE}values = {{ a = '{{a}}' }}", "only the built-in"),
    (f"{ONE}values.a = '{'x' * 4000}'\nsetup = '{'{a}' * 4000}'", "over 1 MiB"),
    (f"{ONE}quick = {{ a = 1 }}", "quick.a replaces nothing"),
    (f"[quick]\na = 1\n{ONE}", "quick.a replaces nothing"),
    (f"{ONE}files = {{ '../up' = '' }}", "not a name within the scratch folder"),
    (f"{ONE}files = {{ '/etc/x' = '' }}", "not a name within the scratch folder"),
    (f"{ONE}files = {{ a.conf = '' }}", "name in quotes"),
    (f"{ONE}env = {{ 'A B' = '' }}", "env.A B cannot be a variable"),
    (f"{ONE}needs = ['ab']", "needs must be like"),
    (f"{ONE}needs = [{{ package = 'x' }}]", "exactly one of program"),
    (f"{ONE}needs = [{{ progam = 'x' }}]", "needs.progam is not a key.*Did you mean 'program'"),
    (f"{ONE}needs = [{{ value = 'port' }}]", "needs.value is a built-in"),
    (f"{ONE}setup = ' '", "setup must be text in quotes, not empty"),
    (f"{ONE}env = 1", "env must be a table"),
    (f"{ONE}ops = 2026-01-01", "ops must be a number"),
    (ONE * 1000, "at most 999 tables"),
    (ONE + ONE, "2 workloads are called 'w'"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_is_refused_by_name(workloads, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        workloads(text)
    assert "mine.toml" in str(refusal.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--server", "x"], "set `server` in the suite's file"),
        (["--skip-ticks", "3"], "set `skip_ticks`"),
        (["--workload", "w"], "--only chooses"),
        (["-p", "1"], "a suite starts its own"),
        (["--", "ls"], "use `kerntax run`"),
        (["--set", "row=1"], "Did you mean 'rows'"),
        (["--set", "rows"], "NAME=VALUE"),
        (["--scratch", "/no/such"], "is not a folder"),
        (["--boots", "2"], "--boots needs --kernel"),
        (["--passes", "bare", "--runs", "none"], "--runs"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(write, tmp_path, capsys, words, message):
    assert main(["suite", str(write(SWEPT)), "-o", str(tmp_path / "out"), *words]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_list_gives_workloads_and_what_they_lack(write, capsys):
    path = str(write(SWEPT + 'needs = [{ program = "no-such", package = "deb" }]'))
    assert main(["suite", "--list", "--quick", path]) == 0
    shown = capsys.readouterr().out
    assert "4 of 5 workloads can run here" in shown
    assert "install the package deb" in shown
    assert "boost method=hist threads=16" in shown
    assert main(["suite", path, "--list", "--json"]) == 0
    [suite] = json.loads(capsys.readouterr().out)["suites"]
    assert len(suite["workloads"]) == 7
    assert [need["package"] for need in suite["needs"] if need["missing"]] == ["deb"]


def test_a_ladder_on_this_machine_is_a_command_for_each_boot(write, capsys):
    words = ["suite", str(write(SWEPT)), "--quick", "--set", "rows=3", "--runs", "4", "--ladder"]
    assert main([*words, "--mode", "default", "--mode", "nopti", "-o", "out"]) == 0
    lines = capsys.readouterr().out.splitlines()
    commands = [line for line in lines if "then run" in line]
    assert len(commands) == 8
    assert commands[2].endswith("-o out-2 --quick --mode nopti --set rows=3 --runs 1")
    assert "--ladder out-1 out-2 out-3 out-4 " in lines[-1]


@pytest.mark.parametrize(
    ("cmdline", "expected"),
    [("quiet", ["default", "ibpb"]), ("nopti", ["nopti"]), ("nopti nopcid", ["nopti+nopcid"])],
)
def test_a_boot_records_the_modes_that_it_is_for(cmdline, expected):
    modes = [parse_mode(text) for text in ("default", "nopti", "ibpb", "nopti+nopcid")]
    assert [mode.name for mode in possible_now(modes, Machine(cmdline=cmdline))] == expected


def test_modes_take_their_boots_name_once_boots_differ():
    rest = {"turn": 0, "machine": "", "options": {}}
    off, usual = (
        BootEntry(folder=f"00{n}", boot_mode=name, modes=["default", "ibpb"], **rest)
        for n, name in enumerate(["off", "default"])
    )
    journal = Journal("s", "", False, 1, boots=[off])
    assert journal.mode_names() == ["default", "ibpb"]
    assert journal.mode_names(usual) == ["off", "off+ibpb", "default", "ibpb"]
