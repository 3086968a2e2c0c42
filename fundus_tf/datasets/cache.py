"""Prepared images on disk, so that memory does not grow with the data."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fundus_tf.datasets.duplicates import fingerprint
from fundus_tf.images.prepare import Preparation
from fundus_tf.utils.errors import Refused, Status
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import track
from fundus_tf.utils.writing import atomic, digest

_VERSION = 4  # raise it when preparation, the quality check or the fingerprint changes


@dataclass(frozen=True, slots=True)
class Entry:
    """One photograph in the cache."""

    file: Path
    status: str
    content: str  # a digest of the prepared image
    fingerprint: np.ndarray

    def image(self) -> np.ndarray:
        """The prepared image, read from disk."""
        with np.load(self.file) as stored:
            return cv2.imdecode(stored["png"], cv2.IMREAD_COLOR)


def cached(paths: Sequence[Path], preparation: Preparation, folder: Path) -> list[Entry]:
    """An entry for each file, prepared now unless the folder has it already."""

    def entry(path: Path) -> Entry:
        stat = path.stat()
        # The change time catches a replacement that kept the size and modification time.
        key = digest(
            [_VERSION, preparation, path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        )
        file = folder / key[:2] / f"{key}.npz"
        try:
            return _load(file)
        except FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile:
            _store(file, path, preparation)
            return _load(file)

    return list(track(prefetched(entry, paths), "Preparing", len(paths)))


def _load(file: Path) -> Entry:
    with np.load(file) as stored:
        return Entry(file, str(stored["status"]), str(stored["content"]), stored["fingerprint"])


def _store(file: Path, path: Path, preparation: Preparation) -> None:
    try:
        status, image = str(Status.OK), preparation.read(path).image
    except Refused as refusal:
        status, image = refusal.status, np.zeros((1, 1, 3), np.uint8)
    png, content = cv2.imencode(".png", image)[1], digest([image.tobytes()])
    with atomic(file, durable=False) as partial:
        np.savez(partial, status=status, content=content, fingerprint=fingerprint(image), png=png)
