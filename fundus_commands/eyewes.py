"""eyewes-tf: the shared verbs, and two about cuts."""

from typing import Annotated

import typer

from fundus_commands.app import build_app
from fundus_commands.options import (
    DataSets,
    Epochs,
    FolderLabel,
    GradeColumn,
    Images,
    Out,
    RecipeName,
    Seed,
    Settings,
    SplitFromName,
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
    grade_column: GradeColumn = None,
    folder_label: FolderLabel = None,
    split_from_name: SplitFromName = None,
    images: Images = None,
) -> None:
    """Train one model per cut, and rank them by validation AUC. Run it again to resume."""
    options = with_settings(settings, seed=seed, epochs=epochs)
    if "cut" in options:
        raise typer.BadParameter("Name the cuts to try with --cut, not with --set.")
    with running():
        from eyewes_tf.search import search_cuts
        from fundus_tf.datasets.layouts import read_data

        dataset = read_data(
            data,
            grade_column=grade_column,
            folder_label=folder_label,
            split_from_name=split_from_name,
            images=images,
        )
        ranking = search_cuts(dataset, out, cut, recipe, **options)
        typer.echo(ranking.to_string(index=False))


if __name__ == "__main__":
    app()
