"""An output folder belongs to one run. `run.json` describes it, and lists the files it wrote."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_format_1 import files_of_format_1
from fundus_tf.utils.writing import PARTIAL, remove, write_json

RUN_FORMAT_VERSION = 2
RUN_FILE = "run.json"


@contextlib.contextmanager
def claimed(
    folder: Path, run: dict[str, Any], outputs: Sequence[str], overwrite: bool = False
) -> Iterator[None]:
    """Hold `folder` for the run described by `run`.

    `outputs` names every file that the run may write, by its path from `folder`. With `overwrite`,
    the files of an earlier run of the same command are deleted first. No others are touched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"Another run is writing to {folder}.") from None
        check_same_run(folder, {"command": run["command"]} if overwrite else run, outputs)
        earlier = _read(folder).get("files", [])
        for parent in {folder, *((folder / name).parent for name in earlier)}:
            for leftover in parent.glob(f"{PARTIAL}*"):
                remove(leftover)
        if overwrite:
            _delete(folder, earlier)
        files = list(dict.fromkeys([*_present(folder, earlier), *outputs]))
        record = {"format_version": RUN_FORMAT_VERSION, **run}
        # Listed before they are written, so that a killed run still knows its own files.
        write_json(folder / RUN_FILE, record | {"files": files})
        try:
            yield
        finally:
            write_json(folder / RUN_FILE, record | {"files": _present(folder, files)})


def check_same_run(folder: Path, run: dict[str, Any], outputs: Sequence[str]) -> None:
    """Raise if `folder` holds another run's results, or a user's file named like an output."""
    earlier = _read(folder)
    ours, described = set(earlier.get("files", ())), json.loads(json.dumps(run))
    changed = [key for key, value in described.items() if earlier and earlier.get(key) != value]
    if "recipe" in changed and earlier["format_version"] == 1 and "command" not in changed:
        raise InputError(
            f"{folder} is a run of an earlier release, whose recipes differ from today's. A model "
            "that it finished still opens. To train, choose another folder."
        )
    if changed and ("command" in changed or _present(folder, ours)):
        replaceable = "command" not in changed and "recipe" not in run  # never a training run
        raise InputError(
            f"{folder} holds the results of a different run (other {', '.join(changed)}). "
            f"Choose another folder{', or pass --overwrite' if replaceable else ''}."
        )
    if theirs := _present(folder, (name for name in outputs if name not in ours)):
        raise InputError(
            f"{folder / theirs[0]} is not from this run. Move it, or choose another folder."
        )


def outputs_in(folder: Path) -> set[Path]:
    """What a run of ours left in `folder`; nothing if its `run.json` is someone else's."""
    try:
        run = _read(folder)
    except InputError, OSError:
        return set()
    cache = ["cache"] if "recipe" in run else []
    return {folder / name for name in (*run.get("files", ()), *cache)}


def _read(folder: Path) -> dict[str, Any]:
    path = folder / RUN_FILE
    if not path.exists():
        return {}
    try:
        run = json.loads(path.read_bytes())
    except ValueError:
        run = None
    match run:
        case {"format_version": 1, "command": str(command)}:
            return run | {"files": files_of_format_1(folder, command)}
        case {"format_version": int(version)} if version > RUN_FORMAT_VERSION:
            raise InputError(f"{path} is from a newer version of explain-tf. Upgrade to use it.")
        case {"format_version": 2, "files": list(files)} if all(map(_is_inside, files)):
            return run
    raise InputError(f"{path} is damaged, or is another program's. Choose another folder.")


def _is_inside(name: Any) -> bool:
    return isinstance(name, str) and not PurePath(name).anchor and ".." not in PurePath(name).parts


def _present(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name)]


def _delete(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for parent in sorted({p for name in names for p in PurePath(name).parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):  # it stays if the user keeps anything in it
            (folder / parent).rmdir()
