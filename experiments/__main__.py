"""python -m experiments NAME --out DIR --data FOLDER."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from fundus_tf.cli.running import running
from fundus_tf.outputs import write_table

EXPERIMENTS = {
    "benchmark": "our speed beside the papers' stack",
    "scaling": "the time of each interface at 1, 100 and 2,500 photographs",
    "memory": "peak memory at 2,500 and 25,000 photographs",
    "refusals": "what the gradability check refuses, and what it lets through",
    "forms": "whether each form of a photograph gets the same grade",
    "pointing": "how often EyeWeS' strongest patch holds a microaneurysm",
}


def main(
    name: Annotated[str, typer.Argument(help="The experiment to run.")] = "",
    out: Annotated[Path, typer.Option(help="The folder for NAME.csv.")] = Path("results"),
    data: Annotated[list[Path] | None, typer.Option(help="The data sets that it needs.")] = None,
    only: Annotated[str, typer.Option(help="Only the rows with this in their name.")] = "",
    show: Annotated[bool, typer.Option("--list", help="List the experiments.")] = False,
) -> None:
    if show or name not in EXPERIMENTS:
        typer.echo("\n".join(f"{key:10} {about}" for key, about in EXPERIMENTS.items()))
        raise typer.Exit(0 if show else 2)
    with running():
        import pandas as pd

        rows = []
        for row in importlib.import_module(f"experiments.{name}").run(data or [], only):
            typer.echo(
                ", ".join(
                    f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items()
                )
            )
            rows.append(row)
            write_table(out / f"{name}.csv", pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
