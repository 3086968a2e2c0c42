"""python -m experiments.quality: train the quality check, or measure it. See its model card."""

import itertools
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from safetensors.numpy import load_file, save_file
from typer import Argument, Option

import explain_tf
import eyewes_tf
from experiments.quality import checking
from experiments.quality.fitting import Learner, cutoff
from experiments.quality.lessons import Lessons
from experiments.quality.photographs import SIDE, listed
from fundus_commands.running import running
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION
from fundus_tf.images.decode import read_photograph
from fundus_tf.images.files import files_under, is_picture
from fundus_tf.images.quality import WEIGHTS
from fundus_tf.inference.predictor import each_photograph
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say
from fundus_tf.utils.writing import atomic

Data = Annotated[list[Path], Argument(help="Data sets of fundus photographs.")]
Others = Annotated[list[Path], Option(help="A folder of pictures that show no retina.")]
_SMALLEST_FILE = 20_000  # bytes; below it are icons and plain diagrams

app = typer.Typer(add_completion=False)


@app.command()
def train(
    data: Data,
    others: Others,
    out: Annotated[Path, Option(help="The file for the weights.")],
    steps: Annotated[int, Option(min=1, help="Batches to train on.")] = 2500,
    without: Annotated[str, Option(help="A source to leave out, to test on it.")] = "",
) -> None:
    """Fit the network to the training patients, and its cut-off to the validation ones."""
    with running():
        table = listed(data)
        if without and without not in (sources := sorted(set(table["source"]))):
            raise InputError(f"No source {without!r}. There are: {', '.join(sources)}.")
        table, learner = table[table["source"] != without], Learner()
        learner.fit(Lessons(table[table["split"] == TRAIN], _pictures(others)), steps)
        weights = {name: value.numpy().copy() for name, value in learner.weights().items()}
        validation = table[table["split"] == VALIDATION]
        least = cutoff(validation, checking.logits(weights, list(validation["path"]))[:, 0])
        say(f"The cut-off is at a logit of {least:.2f}, which becomes a quality of 0.5.")
        weights["head.bias"][0] -= least
        with atomic(out) as partial:
            save_file(weights, partial)


@app.command()
def check(
    data: Data,
    others: Others,
    weights: Annotated[Path, Option(help="Other weights than the shipped ones.")] = WEIGHTS,
    unseen: Annotated[bool, Option(help="The weights have seen none of this data.")] = False,
) -> None:
    """Count the refusals among the test patients, and among pictures of no retina."""
    with running():
        table, tensors = listed(data), load_file(weights)
        rows = itertools.chain(
            checking.on_photographs(tensors, table[(table["split"] == TEST) | unseen]),
            checking.on_others(tensors, _pictures(others)),
        )
        typer.echo(pd.DataFrame(rows).to_string(index=False))


@app.command()
def spoil(
    data: Data,
    split: Annotated[Path, Option(help="The split.csv of the shipped grading models' run.")],
) -> None:
    """Spoil referable eyes that no model was trained on, and count those that get cleared."""
    with running():
        table, trained = listed(data), pd.read_csv(split).query("split == 'train'")["image"]
        is_unseen = (table["split"] != TRAIN) & ~table["path"].map(str).isin(trained)
        # At 224 px, APTOS is blurred to begin with.
        referable = table[is_unseen & (table["grade"] >= 2) & (table["source"] != "aptos")]
        rows = checking.on_spoiled([explain_tf.load(), eyewes_tf.load()], referable)
        typer.echo(pd.DataFrame(rows).to_string(index=False))


def _pictures(folders: list[Path]) -> list[np.ndarray]:
    found = {path.resolve() for folder in folders for path in files_under(folder)}
    paths = [p for p in sorted(found) if is_picture(p) and p.stat().st_size >= _SMALLEST_FILE]
    read = each_photograph(lambda path: read_photograph(path, SIDE).pixels, paths, "Reading")
    return [pixels for _, pixels in read if pixels is not None]


if __name__ == "__main__":
    app()
