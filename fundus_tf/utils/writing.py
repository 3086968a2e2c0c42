"""Writing results so that none is ever half-written."""

import contextlib
import csv
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial-"
# A spreadsheet runs a cell that starts like this. Apostrophes count, so it can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


@contextlib.contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        if durable and partial.is_file():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        remove(partial)


def write_json(path: Path, content: Any) -> None:
    """An indented UTF-8 file."""
    with atomic(path) as partial:
        text = json.dumps(content, indent=2, ensure_ascii=False)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """A CSV file whose text cells stay text in a spreadsheet, and whose counts stay exact."""
    write_parts(path, [table])


def write_parts(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """As `write_table`, for a table that comes in parts with the same columns."""
    with (
        atomic(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        for number, table in enumerate(parts):
            texts = table.select_dtypes(exclude="number")
            inert = table.assign(**{name: texts[name].map(_as_text) for name in texts})
            # Python's writer quotes a line feed, but leaves a carriage return to split its row.
            has_return = any("\r" in str(cell) for name in texts for cell in texts[name])
            inert.rename(columns=_as_text).to_csv(
                file,
                header=number == 0,
                index=False,
                float_format=lambda value: f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}",
                quoting=csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL,
            )


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def original_text(cell: str) -> str:
    """Undo what `write_table` does to a cell that looks like a formula."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def digest(parts: Iterable[Any]) -> str:
    """A short name for a sequence of byte strings or plain values."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part if isinstance(part, bytes) else ascii(part).encode())
    return total.hexdigest()[:24]


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
