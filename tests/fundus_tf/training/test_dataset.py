import gc
from dataclasses import replace

import numpy as np
import pytest

from explain_tf.recipes import JOINT
from fundus_tf.datasets.layouts import read_data
from fundus_tf.utils.errors import InputError
from tests.pictures import tiny_explain, tiny_typed


def joined(dataset):
    return [np.concatenate(part) for part in zip(*dataset.as_numpy_iterator(), strict=True)]


def test_it_gives_the_prepared_images_and_their_labels_in_order(clinic):
    model = tiny_explain()
    dataset = model.dataset(clinic).prefetch(1)
    gc.collect()  # its temporary cache must live as long as it does
    images, labels = joined(dataset)
    assert len(dataset) == 3
    np.testing.assert_array_equal(images, model.prepare(e.path for e in read_data(clinic).examples))
    assert labels.sum(1).tolist() == [0, 0, 2, 4] * 5


def test_the_splits_are_apart_and_training_is_shuffled_anew(clinic):
    model = tiny_explain()
    train, validation = (model.dataset(clinic, split) for split in ("train", "validation"))
    first, second, held_out = (
        [x.tobytes() for x in joined(d)[0]] for d in (train, train, validation)
    )
    assert first != second
    assert set(first) == set(second)
    assert len({*first, *held_out}) == len(first) + len(held_out) == 20
    changed = joined(model.dataset(clinic, "train", augment=True))[0]
    assert set(first).isdisjoint(x.tobytes() for x in changed)


def test_by_default_the_test_set_stays_out(clinic, tmp_path):
    paths = sorted(clinic.glob("images/*"))
    rows = [f"{path},0,{'test' if n < 4 else 'train'}" for n, path in enumerate(paths)]
    (table := tmp_path / "labels.csv").write_text("\n".join(["image,grade,split", *rows]))
    model = tiny_explain()
    assert [len(joined(model.dataset(table, split))[0]) for split in (None, "test")] == [16, 4]


def test_a_stage_brings_painted_images_with_no_grade(clinic):
    _, targets = next(
        iter(tiny_typed().dataset(clinic, "train", stage=replace(JOINT, painted=1 / 3)))
    )
    is_real = (targets["lesions"].numpy() == -1).all((1, 2))
    assert is_real.tolist() == [True, True, True, False] * 2
    assert ((targets["labels"].numpy() == -1).all(1) == ~is_real).all()
    with pytest.raises(InputError, match="Painted lesions need"):
        tiny_explain().dataset(clinic, stage=JOINT)
