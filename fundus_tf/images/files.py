"""Finding pictures in folders."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from fundus_tf.utils.errors import InputError
from fundus_tf.utils.run_folder import RUN_FILE, outputs_in

Inputs = dict[str, Path]  # by the name that the outputs use

# Any other file in a folder gets a row, so a picture in a format we can't read is not overlooked.
_PAPERWORK = (".csv", ".tsv", ".xls", ".xlsx", ".txt", ".md", ".json", ".xml", ".html", ".log")
_PAPERWORK_NAMES = ("DICOMDIR", "README", "LICENSE", "LICENCE")
_EXTENSION = re.compile(r"\.\d?[a-z][a-z0-9]{0,6}", re.IGNORECASE)

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm"}
    | {".dcm", ".dicom"}
)


def find_inputs(paths: str | Path | Sequence[str | Path]) -> Inputs:
    """Files, and those under folders, each named by its path from the folder they all share."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    given = [Path(os.path.abspath(path)) for path in listed]  # noqa: PTH100, links keep their names
    files = []
    for path in given:
        files += [f for f in files_under(path) if not is_paperwork(f)] if path.is_dir() else [path]
    if not any(map(os.path.lexists, files)):
        raise InputError(f"Found no photographs at {', '.join(map(str, listed))}.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    return {file.relative_to(root).as_posix(): file for file in files}


def files_under(folder: Path, subfolders: Container[str] | None = None) -> Iterator[Path]:
    """The user's files, in a fixed order and through links; perhaps only from some `subfolders`.

    What operating systems leave around is skipped, and so are the outputs of our own runs.
    """
    seen, outputs = set[str](), set[Path]()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        if subfolders is not None and not seen:
            folders[:] = [name for name in folders if name in subfolders]
        seen.add(real)
        if RUN_FILE in names:
            outputs |= outputs_in(Path(parent))
        folders[:] = sorted(n for n in filter(_is_users, folders) if Path(parent, n) not in outputs)
        files = (Path(parent, name) for name in sorted(filter(_is_users, names)))
        yield from (file for file in files if file not in outputs)


def is_picture(path: Path) -> bool:
    """By its name. Archives name DICOM files like IM0001 or 1.2.840.10008, with no extension."""
    return path.suffix.lower() in PICTURE_SUFFIXES or not (
        _EXTENSION.fullmatch(path.suffix) or is_paperwork(path)
    )


def is_paperwork(path: Path) -> bool:
    """Whether the name is that of a table, a note or an index."""
    return path.suffix.lower() in _PAPERWORK or path.name.upper() in _PAPERWORK_NAMES


def _is_users(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _raise(error: OSError) -> None:
    raise error
