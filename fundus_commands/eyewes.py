"""eyewes-tf: the shared verbs, and two about cuts."""

from typing import Annotated

import typer

from fundus_commands.app import (
    DataSets,
    Epochs,
    Out,
    RecipeName,
    Seed,
    Settings,
    build_app,
    with_settings,
)
from fundus_commands.running import running

app = build_app("eyewes_tf", "Detect diabetic retinopathy with EyeWeS, and show where it looks.")


@app.command()
def layers(backbone: str, image_size: int = 512) -> None:
    """List a Keras application's cuts, with receptive field, stride, grid and parameters."""
    with running():
        from eyewes_tf.search import cuts_table

        typer.echo(cuts_table(backbone, image_size).to_string(index=False))


@app.command()
def search(
    data: DataSets,
    out: Out,
    cut: Annotated[
        list[str] | None, typer.Option(help="A cut to try. By default, every block.")
    ] = None,
    recipe: RecipeName = "fast",
    seed: Seed = 0,
    epochs: Epochs = None,
    settings: Settings = None,
) -> None:
    """Train one model per cut, and rank them by validation AUC. Run it again to resume."""
    options = with_settings(settings, seed=seed, epochs=epochs)
    with running():
        from eyewes_tf.search import search_cuts

        ranking = search_cuts(data, out, cut, recipe, **options)
        typer.echo(ranking.to_string(index=False))


if __name__ == "__main__":
    app()
