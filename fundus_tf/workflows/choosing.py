"""The part of a data set that `evaluate` or `calibrate` works on."""

import re
from collections.abc import Sequence

from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.labels.labels import UNKNOWN, Labels
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say


def choose(
    dataset: Dataset, labels: Labels, split: str | None, preferred: Sequence[str], match: str = ""
) -> Dataset:
    """`split` of each source; else the first `preferred` split that it has; else all of it."""
    try:
        pattern = re.compile(match)
    except re.error as error:
        raise InputError(f"{match!r} is not a regular expression: {error}") from None
    given = {(example.source, example.split) for example in dataset.examples if example.labels}
    wanted = {
        source: split or next((s for s in preferred if (source, s) in given), "all")
        for source in dict.fromkeys(e.source for e in dataset.examples + dataset.ungradable)
    }

    def is_chosen(example: Example) -> bool:
        only_masks = not split and not example.labels and example.masks is not None
        in_split = only_masks or wanted[example.source] in ("all", example.split)
        return in_split and bool(pattern.search(example.path.name))

    others = [
        (str(e.path), "not in the chosen split or names")
        for e in dataset.examples
        if not is_chosen(e)
    ]
    chosen, ungradable = (
        list(filter(is_chosen, some)) for some in (dataset.examples, dataset.ungradable)
    )
    if not chosen and not ungradable:
        raise InputError("No photograph is in that split and matches that name.")
    targets = labels.targets(example.labels for example in chosen)
    if chosen and (targets == UNKNOWN).all() and not any(e.masks for e in chosen):
        raise InputError(f"The data has none of the model's labels: {', '.join(labels)}.")
    parts = (f"{source} ({part or 'rows without a split'})" for source, part in wanted.items())
    say(f"Using {', '.join(parts)}.")
    return Dataset(chosen, dataset.left_out + others, ungradable)
