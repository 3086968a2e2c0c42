from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from explain_tf.recipes import JOINT
from eyewes_tf import EyeWeS
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.sampling import Balance, Split
from fundus_tf.training.feed import Feed, can_paint
from tests.pictures import tiny_backbone, tiny_explain, tiny_eyewes, tiny_typed


def split_of(model, grades=(0, 1, 0), sources="aaa", **options):
    labels = model.settings.labels
    pairs = enumerate(zip(grades, sources, strict=True))
    examples = [
        Example(str(n), dict.fromkeys(labels, grade), source) for n, (grade, source) in pairs
    ]
    return Split([(example, SimpleNamespace()) for example in examples], labels, **options)


@pytest.mark.parametrize("build", [tiny_typed, lambda: tiny_eyewes(preparation="fundus")])
def test_painted_images_are_healthy_eyes_spread_evenly(build):
    model = build()
    assert can_paint(model, split_of(model))
    assert not can_paint(model, split_of(model, (1, 1, 1)))
    split = split_of(model, (0, 1, 0) * 4, "a" * 12)
    items = Feed(model, split, 4, stage=replace(JOINT, painted=1 / 3)).epoch(
        np.random.default_rng(0)
    )
    assert [item.is_painted for item in items] == [False, False, False, True] * 4
    assert all(item.photograph % 3 != 1 for item in items if item.is_painted)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tiny_typed(image_labels=["glaucoma"]),
        lambda: tiny_typed(preparation="plain"),
        lambda: tiny_explain(maps=6),
        lambda: tiny_explain(maps=4, typed_maps=True),
        lambda: EyeWeS(tiny_backbone(), "full", preparation="fundus"),
    ],
    ids=["other disease", "other pictures", "untyped maps", "too few maps", "no patches"],
)
def test_nothing_is_painted_where_it_would_mislead(build):
    model = build()
    assert not can_paint(model, split_of(model))


def test_a_sources_weight_sets_how_often_it_is_drawn():
    model = tiny_typed()
    split = split_of(model, [1] * 40, "ab" * 20, source_weights={"b": 3})
    stage = replace(JOINT, painted=0, balance=Balance())
    items = Feed(model, split, 4, stage=stage).epoch(np.random.default_rng(0))
    assert sum(item.photograph % 2 for item in items) == pytest.approx(30, abs=3)
