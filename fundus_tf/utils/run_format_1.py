"""Run folders of format 1 have no list of their files, so these are told by name and content."""

import csv
import re
from pathlib import Path

from fundus_tf.utils.writing import original_text

_PAGE = rb"(?si)<!doctype html>.*<title>((ExplAIn|EyeWeS) report|What each map finds)</title>"
_TABLE = rb"image,status,"
_PLOT = rb"(?s)\x89PNG.*Matplotlib"
_MAP = rb"(?s)\x89PNG.{20}\x10\x00"  # 16-bit grey
# By command: a pattern for the name, and one for the start of the content.
_PREDICTED = {
    r"predictions\.csv": _TABLE,
    r"eyes\.csv": rb"patient,eye,photographs,refused,",
    r"(report|gallery|report/\d+)\.html": _PAGE,
}
_WRITTEN = {
    **dict.fromkeys(("predict", "demo", "gallery"), _PREDICTED),
    "evaluate": {
        r"predictions\.csv": _TABLE,
        r"metrics\.json": rb'(?s)\{.*"photographs"',
        r"(roc|reliability|confusion|pixel_roc|pixel_precision_recall)\.png": _PLOT,
    },
    "train": {
        r"(model|last-good)\.keras|checkpoint\.npz|curves\.png|validation\.json": b"",
        r"(history|split|left_out)\.csv": b"",
    },
}


def files_of_format_1(folder: Path, command: str) -> list[str]:
    """The files that `command` wrote in `folder`, by their paths from it."""
    kinds = _WRITTEN.get(command.rpartition(" ")[2], {})
    files = [
        name
        for path in (*folder.glob("*"), *folder.glob("report/*"))
        for pattern, start in kinds.items()
        if re.fullmatch(pattern, name := path.relative_to(folder).as_posix())
        and _starts(path, start)
    ]
    if command not in ("predict", "demo"):
        return files
    if "predictions.csv" in files:
        with (folder / "predictions.csv").open(encoding="utf-8", errors="replace") as table:
            rows = [row for row in csv.reader(table) if row[1:2] == ["ok"]]
        maps = [folder / "maps" / f"{original_text(row[0])}.png" for row in rows]
    else:  # the run was killed
        maps = list(folder.glob("maps/**/*.*.png"))
    return files + [path.relative_to(folder).as_posix() for path in maps if _starts(path, _MAP)]


def _starts(path: Path, pattern: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(1024)))
    except OSError:
        return False
