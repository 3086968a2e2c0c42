"""The cells of a CSV file or a workbook, as text under their headers."""

import contextlib
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from fundus_tf.datasets.vocabulary import FLAGS, IMAGE_COLUMNS, parse_grade, plain, whole
from fundus_tf.images.files import PICTURE_SUFFIXES
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.writing import original_text

_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOKS)
_MAX_BYTES = 256 * 2**20
_HEADER_WITHIN = 50  # rows

Row = dict[str, str]  # cells by their column's plain name


class NotALabelTable(InputError):
    """A table that does not list images with labels."""


@dataclass(frozen=True)
class Sheet:
    """The rows under a table's header."""

    path: Path
    titles: dict[str, str]  # each column's plain name, and its name as written
    rows: list[tuple[int, Row]]  # each with its number

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the file and the row."""
        return InputError(f"{self.path}, row {row}: {cause}")

    def without(self, column: str) -> Sheet:
        """The same table, with one column hidden."""
        return Sheet(self.path, {k: v for k, v in self.titles.items() if k != column}, self.rows)


def read_sheet(path: Path) -> Sheet:
    """The table in `path` that has an image column."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than {_MAX_BYTES // 2**20} MB, the limit for a table.")
    is_workbook = path.suffix.lower() in _WORKBOOKS
    try:
        grids = list(_workbook_grids(path) if is_workbook else _text_grids(path))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f'{path}, row {line}: not UTF-8. Save it as "CSV UTF-8".') from None
    except (CalamineError, csv.Error) as error:
        raise InputError(f"{path} can't be read as a table: {error}") from None
    headed = [(grid, top) for grid in grids if (top := _header_row(grid)) is not None]
    if not headed:
        raise NotALabelTable(f'{path} has no header row with an "image" column and a label column.')
    if is_workbook and len(headed) > 1:
        raise InputError(f"{path} lists images on several sheets. Keep one, or save each apart.")
    return _under_header(path, *headed[0])


def _workbook_grids(path: Path) -> Iterator[list[list[str]]]:
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield [[str(cell) for cell in row] for row in cells]


def _text_grids(path: Path) -> Iterator[list[list[str]]]:
    """The file as read with the separator under which it has a header."""
    text = path.read_bytes().decode("utf-8-sig")
    top = text[:100_000].splitlines()[:_HEADER_WITHIN]
    for separator in ",;\t|":
        if (
            _header_row(list(csv.reader(top, delimiter=separator, skipinitialspace=True)))
            is not None
        ):
            yield _text_rows(path, text, separator)
            return


def _text_rows(path: Path, text: str, separator: str) -> list[list[str]]:
    """A quoted cell may span lines, but must not swallow rows."""
    # A quotation that is never closed takes this last line with it.
    lines = io.StringIO(f"{text}\nend", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [1]
    with contextlib.suppress(csv.Error):  # the cell has outgrown the parser's limit
        for row in reader:
            if any(_holds_rows(cell, column, separator) for column, cell in enumerate(row)):
                break
            rows.append(row)
            starts.append(reader.line_num + 1)
            if row == ["end"] and lines.tell() == len(text) + 4:
                return rows[:-1]
        else:
            starts.pop()
    raise InputError(
        f"{path}, line {starts[-1]}: a quotation mark is not closed, so the rows after it would "
        "be lost. Close it or delete it."
    )


def _holds_rows(cell: str, column: int, separator: str) -> bool:
    if "\n" not in cell and "\r" not in cell:
        return False
    lines = (line for line in cell.splitlines() if separator in line)
    values = [value.strip(' "').lower() for line in lines for value in line.split(separator)]
    has_label = any(value in FLAGS or parse_grade(value) is not None for value in values)
    has_image = any(value.endswith(tuple(PICTURE_SUFFIXES)) for value in values)
    return has_image or (has_label and cell.count(separator) >= column)


def _header_row(grid: list[list[str]]) -> int | None:
    for index, row in enumerate(grid[:_HEADER_WITHIN]):
        names = [name for cell in row if (name := plain(cell))]
        if len(names) > 1 and any(name in IMAGE_COLUMNS for name in names):
            return index
    return None


def _under_header(path: Path, grid: list[list[str]], top: int) -> Sheet:
    header = [plain(cell) for cell in grid[top]]
    titles = {name: _tidy(cell) for name, cell in zip(header, grid[top], strict=True) if name}
    sheet = Sheet(path, titles, [])
    if repeated := [name for name in titles if header.count(name) > 1]:
        raise sheet.error(top + 1, f"two columns are called {repeated[0]!r}.")
    for number, row in enumerate(grid[top + 1 :], top + 2):
        cells = [_tidy(cell) for cell in row]
        if any(cells[len(header) :]):
            raise sheet.error(number, "more cells than the header. Is a separator inside a value?")
        is_note = sum(map(bool, cells)) == 1 and cells[0].startswith("#")
        if any(cells) and not is_note and [plain(cell) for cell in cells] != header:
            filled = dict(zip(header, cells, strict=False))
            sheet.rows.append((number, {name: filled.get(name, "") for name in titles}))
    return sheet


def _tidy(cell: str) -> str:
    return whole(original_text(cell.replace("\u200b", "").replace("\ufeff", "").strip()))
