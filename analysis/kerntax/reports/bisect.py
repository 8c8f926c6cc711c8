"""A bisection: the commit or why there is none, the steps, and the comparison with its parent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kerntax.explain.bisection import Bisection, BisectStep, Finding, short
from kerntax.model.masking import safe_cut
from kerntax.model.units import percent, percent_interval
from kerntax.reports.blocks import (
    Block,
    Column,
    Heading,
    Note,
    Paragraph,
    Span,
    Table,
    Tone,
    Warnings,
)
from kerntax.reports.document import brief_report, report_page
from kerntax.reports.figures import Page, Tile, Tiles
from kerntax.reports.mail import mail_report
from kerntax.reports.summaries import comparison_summary
from kerntax.reports.wording import section
from kerntax.statistics.intervals import Interval

_CANDIDATES_SHOWN = 12
_LONGEST_SUBJECT = 100
_TONES: dict[str, Tone] = {"bad": "slower", "between": "warning", "skip": "faint"}


def headline(bisection: Bisection) -> str:
    finding = bisection.finding
    if commit := finding.first_bad:
        return f"The first bad commit is {_named(bisection, commit)}"
    if not (left := len(finding.candidates)):
        return "No commit is blamed"
    return f"No commit is blamed, and {left:,} {'remains' if left == 1 else 'remain'}"


def explanation(bisection: Bisection) -> str:
    """How much the blamed commit explains, or why none is blamed and what to do next."""
    finding = bisection.finding
    ends = f"The bad end differs from the good one by {_change(finding.ends)}"
    last = finding.steps[-1] if finding.steps else finding.ends
    match finding.outcome:
        case "found":
            return f"{ends}. {_against_parent(finding, 'This commit')}{_the_rest(finding)}"
        case "ends-alike":
            return (
                f"{ends}, so there is no slowdown to find. Only committed files are built, and the "
                "command must reach them by a relative path. --precision lets a change of under "
                "1% count."
            )
        case "slow-ancestor":
            return (
                f"{ends}, but their common ancestor {short(last.commit)} is slow too: "
                f"{_change(last)}. So the good end's own branch became faster. To find what slowed "
                "the other, name an ancestor of the bad end as --good."
            )
        case "skipped":
            return (
                f"{ends}. The commits that would tell the candidates from their parents could not "
                "be built or run. A --build that mends them would let a new bisection tell."
            )
        case "shared":
            return (
                f"{ends}, and {short(last.commit)} lies between them, {_part(last.share_pct)} of "
                "the way. So several commits share the slowdown. Bisect up to that commit, and "
                "then from it."
            )
        case "unconfirmed":
            return (
                f"{ends}. {_against_parent(finding, 'The last candidate')} A commit is blamed only "
                "if it surely adds over half to every parent. The slowdown may be spread over many "
                "commits, or come and go."
            )
        case "contradicted":
            return (
                f"{ends}. {_against_parent(finding, 'The last candidate')} But the comparison "
                "after that showed much less, so the slowdown comes and goes."
            )
        case "out-of-time":
            known = f"{ends}. " if finding.ends.rounds else ""
            return (
                f"{known}Time ran out before the measurements were sure. The same command goes on "
                "from here, and --budget sets how long it may take."
            )


def step_line(step: BisectStep) -> str:
    """For the progress."""
    if step.reason:
        return f"{short(step.commit)} is skipped, as it {_first_line(step.reason)}"
    measured = f": {_change(step)} in {step.rounds:,} rounds" if step.rounds else ""
    return f"{short(step.commit)} is {step.verdict}{measured}"


def bisect_summary(bisection: Bisection) -> Iterator[Block]:
    """For the terminal."""
    yield Heading(Span(headline(bisection), "slower" if bisection.finding.first_bad else ""))
    yield Paragraph(explanation(bisection))
    yield from _tables(bisection)
    if bisection.compared:
        yield from comparison_summary(replace(bisection.compared, notices=bisection.notices))


def brief_bisection(
    bisection: Bisection, invocation: Sequence[str], *, mail: bool = False
) -> Iterator[Block]:
    """For a bug report, or for a mailing list."""
    yield Paragraph(f"{headline(bisection)}. {explanation(bisection)}")
    yield from _tables(bisection, narrow=mail)
    if bisection.compared:
        compared = replace(bisection.compared, notices=bisection.notices)
        report = mail_report if mail else brief_report
        yield from section("Against its parent", report(compared, invocation))


def bisection_page(bisection: Bisection, invocation: Sequence[str]) -> Page:
    finding, title = bisection.finding, headline(bisection)
    header = [Heading(title, level=1), Paragraph(explanation(bisection)), Tiles(_tiles(finding))]
    span, tables = f"{short(finding.good)}..{short(finding.bad)}", list(_tables(bisection))
    if bisection.compared is None:
        return Page(title, [span], header, tables, modes=[], first_mode="", flame_bytes=0)
    page = report_page(replace(bisection.compared, notices=bisection.notices), invocation)
    origin, body = [span, *page.origin], [*tables, *page.body]
    return replace(page, title=title, origin=origin, header=header, body=body)


def _tiles(finding: Finding) -> list[Tile]:
    ends = finding.ends
    tiles = [Tile("The bad end", percent(ends.mean_pct), percent_interval(ends.mean_pct_ci))]
    if finding.first_bad and (found := finding.confirmation):
        change = percent(found.mean_pct), percent_interval(found.mean_pct_ci)
        tiles += [
            Tile("This commit", *change, tone="slower"),
            Tile("It explains", _part(found.explained_pct), _parts(found.explained_pct_ci)),
        ]
    return tiles


def _tables(bisection: Bisection, *, narrow: bool = False) -> Iterator[Block]:
    yield from section("Steps", _step_blocks(bisection, narrow))
    if not bisection.finding.first_bad and bisection.finding.candidates:
        table = _subjects(bisection, bisection.finding.candidates)
        table.fold(_CANDIDATES_SHOWN)
        yield from section("Candidates", [table])
    if bisection.compared is None:
        yield Warnings(bisection.notices)


def _subjects(bisection: Bisection, commits: Sequence[str]) -> Table:
    table = Table(["commit", Column("subject", is_text=True)])
    for commit in commits:
        table.add(Span(short(commit), "code"), _subject(bisection, commit))
    return table


def _step_blocks(bisection: Bisection, narrow: bool) -> Iterator[Block]:
    """A `narrow` page has no room for the subjects beside the figures."""
    finding = bisection.finding

    def subject(commit: str) -> list[str]:
        return [] if narrow else [_subject(bisection, commit)]

    table = Table(
        [
            "commit",
            Column("verdict", is_text=True),
            "against good",
            Column("95% interval", faint=True),
            Column("rounds", faint=True, spare=True),
            *[Column("subject", is_text=True)] * (not narrow),
        ]
    )
    good = finding.good
    table.add(Span(short(good), "code"), "good end", "", "", "", *subject(good))
    for step in finding.ends, *finding.steps:
        verdict = "bad end" if step.commit == finding.bad else step.verdict
        figures = percent(step.mean_pct), percent_interval(step.mean_pct_ci), f"{step.rounds:,}"
        table.add(
            Span(short(step.commit), "code"),
            Span(verdict, _TONES.get(step.verdict, "")),
            *(figures if step.rounds else ("", "", "")),
            *subject(step.commit),
        )
    yield table
    if narrow:
        yield _subjects(bisection, [good, finding.bad, *(step.commit for step in finding.steps)])
    for step in finding.steps:
        if step.reason:
            yield Note(f"{short(step.commit)} {_first_line(step.reason)}")


def _against_parent(finding: Finding, who: str) -> str:
    if (found := finding.confirmation) is None:
        return f"{who} has no parent."
    name = who if finding.first_bad else f"{who}, {short(found.commit)},"
    text = (
        f"{name} differs from its parent by {percent(found.mean_pct)} "
        f"({percent_interval(found.mean_pct_ci)}) in fresh runs"
    )
    if found.explained_pct is None:
        return f"{text}."
    interval = f" ({_parts(found.explained_pct_ci)})" if found.explained_pct_ci else ""
    return f"{text}, which is {_part(found.explained_pct)}{interval} of the ends' difference."


def _the_rest(finding: Finding) -> str:
    low, high = (finding.confirmation and finding.confirmation.explained_pct_ci) or (100, 100)
    if high < 100:
        return " Other commits add the rest."
    return " Other commits win some of it back." if low > 100 else ""


def _change(step: BisectStep) -> str:
    return f"{percent(step.mean_pct)} ({percent_interval(step.mean_pct_ci)})"


def _part(share_pct: float | None) -> str:
    return "-" if share_pct is None else f"{share_pct:z.0f}%"


def _parts(interval_pct: Interval | None) -> str:
    return " to ".join(map(_part, interval_pct or ()))


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _subject(bisection: Bisection, commit: str) -> str:
    subject = bisection.subjects[commit]
    if len(subject) <= _LONGEST_SUBJECT:
        return subject
    return f"{safe_cut(subject, _LONGEST_SUBJECT)}..."


def _named(bisection: Bisection, commit: str) -> str:
    """As Linux's developers cite one."""
    return f'{short(commit)} ("{_subject(bisection, commit)}")'
