"""Writing results so that none is ever half-written, or overwritten by a different run."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from fundus_tf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

RUN_FORMAT_VERSION = 1
RUN_FILE = "run.json"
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
        _remove(partial)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False), encoding="utf-8")


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """A CSV file whose text cells stay text in a spreadsheet."""
    texts = table.select_dtypes(exclude="number")
    inert = table.assign(**{name: texts[name].map(_as_text) for name in texts})
    with atomic(path) as partial:
        inert.rename(columns=_as_text).to_csv(
            partial, index=False, float_format="%.6g", errors="backslashreplace"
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


@contextlib.contextmanager
def claimed(
    folder: Path, run: dict[str, Any], outputs: Sequence[str], overwrite: bool = False
) -> Iterator[None]:
    """Hold `folder` for the run described by `run`, which will write `outputs` in it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {folder}.") from None
    try:
        if overwrite and (folder / RUN_FILE).exists():  # only what this command wrote earlier
            check_same_run(folder, {"command": run["command"]}, outputs)
            for name in outputs:
                _remove(folder / name)
        else:
            check_same_run(folder, run, outputs)
        for leftover in folder.glob(f"{PARTIAL}*"):
            _remove(leftover)
        write_json(folder / RUN_FILE, {"format_version": RUN_FORMAT_VERSION, **run})
        yield
    finally:
        lock.release()


def check_same_run(folder: Path, run: dict[str, Any], outputs: Sequence[str]) -> None:
    present = [name for name in outputs if (folder / name).exists()]
    if (folder / RUN_FILE).exists():
        earlier = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
        changed = [
            key for key, value in json.loads(json.dumps(run)).items() if earlier.get(key) != value
        ]
        if changed and (present or "command" in changed):
            replaceable = "command" not in changed and "recipe" not in run  # never a training run
            raise InputError(
                f"{folder} holds the results of a different run (other {', '.join(changed)}). "
                f"Choose another folder{', or pass --overwrite' if replaceable else ''}."
            )
    elif present:
        raise InputError(f"{folder / present[0]} is not from this run. Choose another folder.")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
