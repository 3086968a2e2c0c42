"""The arguments and options that several verbs share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

Photographs = Annotated[list[Path], Argument(help="Files, or folders to search recursively.")]
DataSets = Annotated[
    list[Path], Argument(help="Label tables, downloads, or folders named by grade.")
]
Out = Annotated[Path, Option(help="The folder for the results.")]
Model = Annotated[Path | None, Option(help="A model file. By default, the one in the package.")]
PerEye = Annotated[
    bool, Option("--per-eye", help="Also write eyes.csv, and a decision in patients.csv.")
]
Manifest = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A table of image, patient and eye. Implies --per-eye."),
]
NewModel = Annotated[Path, Option(help="The new model file, ending in .keras.")]
Split = Annotated[str | None, Option(help="train, validation, test or all.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="Where a table's photographs lie, if not beside it.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another run's results in --out.")]
RecipeName = Annotated[str, Option(help="fast, or paper.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, help="Decides the split, weights and augmentation.")
]
Epochs = Annotated[int | None, Option(min=1, help="Epochs in each stage of the recipe.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="batch_size, or a model argument: image_size=256."),
]
GradeColumn = Annotated[
    str | None, Option(metavar="NAME", help="The table's column with the DR grade, or none.")
]
FolderLabel = Annotated[
    str | None, Option(metavar="NAME", help="What folders 0 and 1 mean: dr, grade, or a finding.")
]
SplitFromName = Annotated[
    bool | None, Option(help="Whether a table named like clinic_test.csv holds that split.")
]

# Parameters of `train` and `search` themselves, which a setting must not replace.
_NOT_SETTINGS = (
    *("self", "data", "out", "recipe", "start", "from", "labels", "seed", "cache", "cuts"),
    *("strategy", "callbacks", "grade_column", "folder_label", "split_from_name", "images"),
)


def with_settings(settings: list[str] | None, **options: Any) -> dict[str, Any]:
    """`options`, and the values given with --set."""
    for setting in settings or []:
        name, _, text = (part.strip() for part in setting.partition("="))
        name = name.replace("-", "_")
        if not name.isidentifier() or not text:
            raise BadParameter(f"--set takes NAME=VALUE, not {setting!r}.")
        if name in _NOT_SETTINGS:
            raise BadParameter(f"--set can't change {name}. See --help for the option that does.")
        try:
            word = {"none": "null", "true": "true", "false": "false"}.get(text.lower(), text)
            options[name] = json.loads(word)
        except ValueError:
            options[name] = text
    return options
