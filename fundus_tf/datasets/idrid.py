"""IDRiD (Porwal et al. 2018), as downloaded."""

from collections.abc import Sequence
from pathlib import Path

from fundus_tf.datasets.examples import TEST, TRAIN, Dataset, Example
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.sheets import read_sheet
from fundus_tf.datasets.tables import read_examples

SOURCE = "IDRiD"
LESIONS = {
    "MA": "microaneurysms",
    "HE": "haemorrhages",
    "EX": "hard exudates",
    "SE": "soft exudates",
}
# Grading training photographs that are also in the segmentation set; 118 is test photograph 064.
# fmt: off
HELD_OUT_TWINS = frozenset(f"IDRiD_{number:03}" for number in (
    12, 20, 27, 28, 29, 48, 53, 57, 58, 59, 64, 66, 73, 82, 102, 118, 128, 132, 185, 186,
    196, 207, 224, 231, 232, 236, 237, 239, 242, 245, 246, 247, 248, 254, 261, 263, 272, 277, 278,
    280, 281, 282, 283, 284, 294, 300, 306, 308, 309, 310, 311, 313, 314, 327, 328, 329, 356, 366,
    369, 375,
))
# fmt: on


def is_grading_table(path: Path) -> bool:
    """Whether this is one of the two tables of "B. Disease Grading"."""
    return "IDRiD_Disease Grading" in path.name


def read_grading(reading: Reading, table: Path) -> Dataset:
    """The two sets reuse file names, so each table is held to its own folder."""
    is_test = "Testing" in table.name
    folder = "b. Testing Set" if is_test else "a. Training Set"
    locator = Locator(table.parent.parent / "1. Original Images" / folder)
    sheet = read_sheet(table).without("risk of macular edema")
    listed = read_examples(reading, sheet, locator, SOURCE, TEST if is_test else TRAIN)
    dataset = Dataset([], listed.left_out, listed.ungradable)
    for example in listed.examples:
        if not is_test and example.path.stem in HELD_OUT_TWINS:
            dataset.left_out.append((str(example.path), "also among IDRiD's held-out photographs"))
        else:
            dataset.examples.append(example)
    return dataset


def read_segmentation(files: Sequence[Path]) -> Dataset:
    """The photographs with lesion masks. They are for evaluation only."""
    part = [path for path in files if "A. Segmentation" in path.parts]
    masks = {path.stem: path for path in part if path.suffix == ".tif"}
    examples = []
    for path in (path for path in part if path.suffix == ".jpg" and masks):
        lesions = {name: masks.get(f"{path.stem}_{code}") for code, name in LESIONS.items()}
        examples.append(Example(path, {}, SOURCE, split=TEST, masks=lesions))
    return Dataset(examples)
