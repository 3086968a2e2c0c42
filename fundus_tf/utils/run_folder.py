"""An output folder belongs to one run, which `run.json` describes."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fundus_tf.utils.errors import InputError
from fundus_tf.utils.writing import PARTIAL, remove, write_json

RUN_FORMAT_VERSION = 1
RUN_FILE = "run.json"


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
                remove(folder / name)
        else:
            check_same_run(folder, run, outputs)
        for leftover in folder.glob(f"{PARTIAL}*"):
            remove(leftover)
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


def outputs_in(folder: Path) -> set[Path]:
    """What a run wrote in `folder`."""
    return {folder / name for name in ("maps", "cache", "split.csv", "predictions.csv", "eyes.csv")}
