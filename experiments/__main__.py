"""python -m experiments NAME --out DIR --data FOLDER. docs/experiments.md is the manual."""

import ast
import importlib
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fundus_commands.app import with_settings
from fundus_commands.running import one_line_errors, quiet, running
from fundus_tf.utils.writing import write_table

REPRODUCTIONS = (
    *(f"explain_table{n}" for n in (1, 2, 3)),
    *(f"explain_figure{n}" for n in range(2, 8)),
    "explain_learning",
    *(f"eyewes_table{n}" for n in (1, 2, 3)),
    *(f"eyewes_figure{n}" for n in (3, 4, 5)),
)
MEASUREMENTS = (
    "benchmark",
    "agreement",
    "scaling",
    "memory",
    "worklist",
    "refusals",
    "forms",
    "pointing",
    "trust",
)


def main(
    name: Annotated[str, Argument(help="The experiment to run.")] = "",
    out: Annotated[Path, Option(help="The folder for results and models.")] = Path("results"),
    data: Annotated[list[Path] | None, Option(help="A download, or a folder of them.")] = None,
    scale: Annotated[str, Option(help="small, short or paper.")] = "small",
    seeds: Annotated[int, Option(min=1, help="Repeat with so many seeds.")] = 1,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change the scale.")
    ] = None,
    estimate: Annotated[bool, Option("--estimate", help="Only estimate the cost.")] = False,
    only: Annotated[str, Option(help="Only a measurement's rows with this in their name.")] = "",
    show: Annotated[bool, Option("--list", help="List the experiments.")] = False,
) -> None:
    if show or name not in (*REPRODUCTIONS, "all", *MEASUREMENTS):
        typer.echo(_listing())
        raise typer.Exit(0 if show else 2)
    changes = with_settings(settings)
    if name in MEASUREMENTS:
        with running():
            return _measure(name, data or [], only, out)
    with quiet():  # no longer than this, or the runs' processes would inherit the silence
        from experiments.study.command import reproduce
    with one_line_errors():
        names = REPRODUCTIONS if name == "all" else [name]
        for text in reproduce(names, data or [], out, scale, seeds, changes, estimate):
            typer.echo(text)
    return None


def _listing() -> str:
    def title(name: str) -> str:
        """Read and not imported, which would load TensorFlow."""
        source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
        return (ast.get_docstring(ast.parse(source)) or "").splitlines()[0]

    titles = {name: title(name) for name in REPRODUCTIONS} | {"all": "Every one of the above."}
    titles |= {name: title(name) for name in MEASUREMENTS}
    return "\n".join(f"{name:16} {about}" for name, about in titles.items())


def _measure(name: str, data: list[Path], only: str, out: Path) -> None:
    import pandas as pd

    rows = []
    for row in importlib.import_module(f"experiments.{name}").run(data, only):
        cells = (f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items())
        typer.echo(", ".join(cells))
        rows.append(row)
        write_table(out / f"{name}.csv", pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
