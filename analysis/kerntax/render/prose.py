"""The one walk over the blocks for the outputs that are plain prose: mail and Markdown."""

from collections.abc import Iterable, Iterator

from kerntax.render.terminal import flattened
from kerntax.reports.blocks import Block, Details, Heading, Note, Paragraph, Warnings, plain


def worded(document: Iterable[Block], everything: bool) -> Iterator[str | Block]:
    """The text of each paragraph. What has a layout of its own, such as a table, stays a block."""
    for block in flattened(document, everything):
        match block:
            case Heading():
                text = plain(block.text)
                yield text + ("." if ": " in text else ":")
            case Paragraph() | Note():
                yield plain(block.text)
            case Warnings():
                for shown, folded in block.by_code():
                    for notice in shown + folded if everything else shown:
                        yield f"Warning ({notice.code}): {notice.message}"
                    if folded and not everything:
                        yield f"There are {len(folded):,} more warnings like it."
            case Details():
                yield from worded([Heading(block.summary), *block.blocks], everything)
            case _:
                yield block
