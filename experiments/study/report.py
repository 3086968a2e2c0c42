"""An experiment's results as Markdown, CSV and PNG, with the paper's figures beside ours."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fundus_tf.report.plots import literal, panels_of, save_figure
from fundus_tf.utils.writing import atomic, write_table

_COLUMNS = ["seed", "row", "column", "value", "low", "high", "text", "data", "paper", "paper_data"]


class Row(NamedTuple):
    """A cell is a number, a value with `low` and `high`, a text, or None if it is undefined."""

    name: str
    ours: Mapping[str, Any]  # by column
    data: str
    paper: Sequence[Any] = ()  # in the same order; None where the paper has no figure
    paper_data: str = ""


@dataclass
class Report:
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    draw: Callable[[Path], None] | None = None  # by default, the rows as a chart

    def write_picture(self, path: Path) -> None:
        (self.draw or partial(_chart, _table([self])))(path)


def picture_of(stem: Path, seed: int) -> Path:
    return stem.with_name(f"{stem.name}{f'-seed-{seed}' if seed else ''}.png")


def not_run(columns: Sequence[str]) -> dict[str, str]:
    return dict.fromkeys(columns, "not run")


def write_reports(reports: Sequence[Report], heading: str, weights: str, stem: Path) -> str:
    """One report per seed. Returns the Markdown."""
    table = _table(reports)
    write_table(stem.with_suffix(".csv"), table.assign(weights=weights))
    parts = [heading]
    for seed, report in enumerate(reports):
        picture = picture_of(stem, seed)
        parts += [f"## Seed {seed}"] if len(reports) > 1 else []
        parts += [*_tables(report.rows), *report.notes, f"![{stem.name}]({picture.name})"]
    if len(reports) > 1:
        parts += ["## Mean ± standard deviation over the seeds", *_tables(_over_seeds(table))]
    text = "\n\n".join(parts) + "\n"
    with atomic(stem.with_suffix(".md")) as unfinished:
        unfinished.write_text(text, encoding="utf-8")
    return text


def _table(reports: Sequence[Report]) -> pd.DataFrame:
    cells = [{"seed": n, **cell} for n, report in enumerate(reports) for cell in _cells(report)]
    table = pd.DataFrame(cells, columns=_COLUMNS, dtype=object)
    return table.astype(dict.fromkeys(("value", "low", "high"), float))


def _cells(report: Report) -> list[dict[str, Any]]:
    return [
        {"row": row.name, "column": column, "data": row.data, "paper": paper}
        | {"paper_data": "" if paper is None else str(row.paper_data)}
        | (ours if isinstance(ours, dict) else {"text" if isinstance(ours, str) else "value": ours})
        for row in report.rows
        for (column, ours), paper in itertools.zip_longest(row.ours.items(), row.paper)
    ]


def _tables(rows: Sequence[Row]) -> list[str]:
    """A new table starts wherever the columns change."""
    tables = []
    for columns, group in itertools.groupby(rows, lambda row: list(row.ours)):
        header = ["", *columns, "our data", "the paper's data"]
        lines = [header, ["---"] * len(header)]
        for row in group:
            pairs = itertools.zip_longest(row.ours.values(), row.paper)
            cells = [_text(a) + ("" if b is None else f" (paper: {b})") for a, b in pairs]
            lines.append([row.name, *cells, row.data, row.paper_data])
        tables.append("\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines))
    return tables


def _text(cell: Any) -> str:
    if isinstance(cell, dict):
        return "{value:.3f} [{low:.3f}, {high:.3f}]".format(**cell)
    if isinstance(cell, str) or cell is None:
        return cell or "undefined"
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:.3f}"


def _escaped(text: str) -> str:
    """Photographs' names stay text."""
    return text.translate({ord(sign): f"\\{sign}" for sign in "\\|<!*`"} | {10: " "}).replace(
        "](", "]\\("
    )


def _over_seeds(table: pd.DataFrame) -> list[Row]:
    rows = []
    for (name, data), cells in table.dropna(subset="value").groupby(["row", "data"], sort=False):
        values = cells.groupby("column", sort=False)["value"]
        spreads = {k: f"{v.mean():.3f} ± {v.std():.3f} (n = {len(v)})" for k, v in values}
        rows.append(Row(name, spreads, data))
    return rows


def _chart(table: pd.DataFrame, path: Path) -> None:
    table = table.assign(paper=pd.to_numeric(table["paper"], errors="coerce"))
    table = table.dropna(subset=["value", "paper"], how="all")
    figure, panels = panels_of(max(table["column"].nunique(), 1))
    for axes, (column, cells) in zip(panels, table.groupby("column", sort=False), strict=False):
        places = range(len(cells))
        axes.hlines(places, cells["low"], cells["high"])
        axes.plot(cells["value"], places, "o", label="ours, with its 95% interval")
        axes.plot(cells["paper"], places, "x", label="the paper's, on its own data")
        axes.set_yticks(places, map(literal, cells["row"]), fontsize="small")
        axes.set(title=literal(str(column)), ylim=(len(cells) - 0.5, -0.5))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save_figure(figure, path)
