import os
from pathlib import Path

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fundus_tf.datasets import idrid
from fundus_tf.datasets.cache import cached
from fundus_tf.datasets.duplicates import duplicate_pairs
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.splits import assign_splits
from fundus_tf.images.prepare import Preparation
from fundus_tf.labels.labels import ICDR_LABELS, at_least
from tests.pictures import other_eye, save

PREPARATION = Preparation("fundus", 224)


def pairs_among(paths, cache):
    entries = cached(paths, PREPARATION, cache)
    return duplicate_pairs(np.stack([entry.fingerprint for entry in entries]))


@given(
    rows=st.lists(
        st.tuples(st.integers(0, 12), st.sampled_from(["", "", "train", "test"])), min_size=4
    ),
    seed=st.integers(0, 9),
)
def test_no_patient_and_no_copy_is_on_two_sides(rows, seed):
    examples = [Example(Path(), {"dr": p % 2}, patient=str(p), split=split) for p, split in rows]
    splits = assign_splits(examples, np.array([[0, 3]]), 0.3, seed)
    for patient in range(13):
        assert len({s for s, (p, _) in zip(splits, rows, strict=True) if p == patient and s}) <= 1
    assert len({splits[0], splits[3]} - {None}) <= 1
    assert all(
        (s == "test") == (given == "test")
        for s, (_, given) in zip(splits, rows, strict=True)
        if given
    )


def test_validation_is_stratified():
    examples = [Example(Path(), {"dr": int(n < 10)}) for n in range(100)]
    splits = assign_splits(examples, np.empty((0, 2), int), 0.2, 0)
    assert (splits[:10].count("validation"), splits[10:].count("validation")) == (2, 18)


def test_a_recompressed_and_resized_copy_is_found(tmp_path):
    paths = [save(tmp_path / f"{n}.png", other_eye(n, 400)) for n in range(6)]
    paths.append(save(tmp_path / "copy.jpg", cv2.resize(other_eye(2, 400), (260, 260))))
    assert pairs_among(paths, tmp_path / "cache").tolist() == [[2, 6]]


def test_copies_are_found_among_many():
    random = np.random.default_rng(0)
    fingerprints = random.integers(-100, 100, (20_000, 1024), np.int8)
    fingerprints[-50:] = fingerprints[:50] + random.integers(-20, 20, (50, 1024), np.int8)
    assert duplicate_pairs(fingerprints).tolist() == [[n, 19_950 + n] for n in range(50)]


def test_idrids_duplicates_are_found_without_the_list(real_data, tmp_path):
    paths = sorted((real_data / "idrid").rglob("*.jpg"))
    kinds = {"A. Segmentation": "mask", "b. Testing Set": "test"}
    names = [
        (next((k for f, k in kinds.items() if f in p.parts), "train"), p.stem[6:]) for p in paths
    ]
    pairs = {(names[a], names[b]) for a, b in pairs_among(paths, tmp_path)}
    twins = [("021", "391"), ("028", "327"), ("045", "333"), ("073", "375"), ("079", "279")]
    assert {(a[1], b[1]) for a, b in pairs if a[0] == b[0] == "train"} == set(twins)
    assert {(a[1], b[1]) for a, b in pairs if b[0] == "test"} == {
        ("118", "064"),
        ("09", "091"),
        ("22", "088"),
        ("31", "089"),
    }
    masked = {f"IDRiD_{b[1]}" for a, b in pairs if (a[0], b[0]) == ("mask", "train")}
    assert len(masked) == 59 - 17
    assert masked <= idrid.HELD_OUT_TWINS


def test_the_cache_follows_the_file_and_the_settings(tmp_path):
    path, cache = save(tmp_path / "eye.bmp", other_eye(0)), tmp_path / "cache"
    (first,) = cached([path], PREPARATION, cache)
    written, stat = first.file.stat().st_mtime_ns, path.stat()
    assert cached([path], PREPARATION, cache)[0].file.stat().st_mtime_ns == written
    assert cached([path], Preparation("plain", 32), cache)[0].image().shape == (32, 32, 3)

    first.file.write_bytes(b"")
    np.testing.assert_array_equal(
        cached([path], PREPARATION, cache)[0].image(), PREPARATION.read(path)[1]
    )

    os.utime(
        save(path, other_eye(1)), ns=(stat.st_atime_ns, stat.st_mtime_ns)
    )  # same size and date
    assert cached([path], PREPARATION, cache)[0].content != first.content


def test_flags_and_unknown_cells_are_stratified():
    kinds = [{"dr": 1}, {"dme": 1}, {"dr": 1, "dme": 0}, {"dme": 0, "dr": 1}]
    splits = assign_splits([Example(Path(), kinds[n % 4]) for n in range(40)], [], 0.2, 0)
    assert [splits[n::4].count("validation") for n in (0, 1)] == [2, 2]
    assert splits.count("validation") == 8


def test_a_flag_beside_the_grade_leaves_the_split_as_it_was():
    for flags in ({}, {"dme": 1}):
        labels = [{**at_least(ICDR_LABELS, n % 3), **(flags if n % 2 else {})} for n in range(30)]
        splits = assign_splits([Example(Path(), cells) for cells in labels], [], 0.2, 0)
        assert [n for n in range(30) if splits[n] == "validation"] == [7, 12, 14, 17, 18, 28]
