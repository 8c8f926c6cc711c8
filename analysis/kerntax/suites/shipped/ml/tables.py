"""pandas."""

from pathlib import Path

import numpy as np
import pandas as pd

from kerntax.suites.shipped.ml.job import Job

BLOCK_ROWS = 1000


def read_csv(rows: int) -> Job[pd.DataFrame]:
    """Numbers and text, from a file that is in the page cache."""
    random = np.random.default_rng(0)
    block = pd.DataFrame(random.standard_normal((BLOCK_ROWS, 6)).round(6)).assign(
        amount=random.integers(10**6, size=BLOCK_ROWS),
        city=[f"city {number}" for number in random.integers(200, size=BLOCK_ROWS)],
    )
    # Repeating a block is much faster than formatting every row, and this precedes every run.
    header, *lines = block.to_csv(index=False).splitlines(keepends=True)
    whole, rest = divmod(rows, BLOCK_ROWS)
    path = Path("table.csv")
    path.write_text(header + "".join(lines) * whole + "".join(lines[:rest]))
    total = block["amount"].sum() * whole + block["amount"].iloc[:rest].sum()
    return Job(
        lambda: pd.read_csv(path),
        lambda table: len(table) == rows and table["amount"].sum() == total,
    )
