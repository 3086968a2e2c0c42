"""Choosing a cut: what there is to choose from, and the grid search of §4.1."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from eyewes_tf.applications import application
from eyewes_tf.cuts import Cut, block_cuts, list_cuts
from eyewes_tf.model import patch_head
from eyewes_tf.recipes import METHOD
from fundus_tf.datasets.layouts import Data, read_data
from fundus_tf.training.recipe import Recipe
from fundus_tf.utils.writing import write_table


def cuts_table(backbone: str | keras.Model, image_size: int = 512) -> pd.DataFrame:
    """Every cut. The parameters include the head's, as in Table 3."""
    cuts = list_cuts(_network(backbone, image_size))
    widths = {cut.output.shape[-1] for cut in cuts}
    heads = {width: patch_head((1, 1, width), 1).count_params() for width in widths}

    def row(cut: Cut) -> dict[str, Any]:
        _, rows, columns, width = cut.output.shape
        return {
            "cut": cut.name,
            "field": "×".join(f"{side:.0f}" for side in cut.field.size),
            "stride": f"{cut.field.stride[0]:g}",
            "grid": f"{rows}×{columns}",
            "parameters": f"{cut.parameters + heads[width]:,}",
            "note": f"global through {cut.field.global_from}" if cut.field.global_from else "",
        }

    return pd.DataFrame(map(row, cuts))


def search_cuts(
    data: Data,
    out: str | Path,
    cuts: Sequence[str] | None = None,
    recipe: str | Recipe = "fast",
    *,
    seed: int = 0,
    **changes: Any,
) -> pd.DataFrame:
    """Train each cut on the same split into `out/<cut>`, and return them with the best first."""
    out, dataset, recipe = Path(out), read_data(data), METHOD.recipe(recipe, **changes)
    backbone = recipe.model["backbone"]
    cuts = cuts or [cut.name for cut in block_cuts(_network(backbone, recipe.model["image_size"]))]
    rows = []
    for cut in cuts:
        folder = out / cut
        # Each cut starts from the user's weights, not from what the last one made of them.
        start = backbone.get_weights() if isinstance(backbone, keras.Model) else None
        METHOD.train(dataset, folder, recipe, cut=cut, seed=seed, cache=out / "cache")
        if start:
            backbone.set_weights(start)
        score = json.loads((folder / "validation.json").read_text())["mean_auc"]
        rows.append({"cut": cut, "validation_auc": score, "model": str(folder / "model.keras")})
    ranking = pd.DataFrame(rows).sort_values("validation_auc", ascending=False, kind="stable")
    write_table(out / "search.csv", ranking)
    return ranking


def _network(backbone: str | keras.Model, size: int) -> keras.Model:
    return application(backbone, size, None)[0] if isinstance(backbone, str) else backbone
