"""What the quality check refuses, and what it lets through.

    python -m experiments refusals --data FOLDER [--data FOLDER ...]

Under a minute for 3,000 photographs. Each folder gets a row. docs/photographs.md has the results.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fundus_tf.images.files import files_under, is_picture
from fundus_tf.images.prepare import Preparation
from fundus_tf.inference.predictor import each_photograph
from fundus_tf.utils.errors import Status


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    for folder in data:
        paths = [path for path in files_under(folder) if is_picture(path) and only in path.name]
        statuses = Counter(
            status for status, _ in each_photograph(Preparation().read, paths, "Reading")
        )
        refused = len(paths) - statuses.pop(Status.OK, 0)
        yield {"folder": folder.name, "pictures": len(paths), "refused": refused, **statuses}
