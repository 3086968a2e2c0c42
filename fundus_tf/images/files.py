"""Finding pictures in folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from fundus_tf.outputs import RUN_FILE

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm"}
    | {".dcm", ".dicom"}
)


def files_under(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, through links, without what operating systems leave around."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_users, folders))
        yield from (Path(parent, name) for name in sorted(filter(_is_users, names)))


def outside_runs(files: list[Path], folder: Path) -> list[Path]:
    """Drop the outputs of our own runs, which users often keep beside their photographs."""
    runs = {path.parent for path in files if path.name == RUN_FILE}
    if folder in runs:  # the outputs were written among the photographs
        runs = runs - {folder} | {folder / "maps"}
    return [path for path in files if not runs or runs.isdisjoint(path.parents)]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _is_users(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _raise(error: OSError) -> None:
    raise error
