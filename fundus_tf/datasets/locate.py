"""Finding the file that a table's cell names."""

import functools
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from fundus_tf.images.files import PICTURE_SUFFIXES, files_under, is_picture
from fundus_tf.utils.errors import InputError


class Locator:
    """Names may lack the extension or folders, use backslashes, or differ in letter case."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, written: str, beside: Path) -> Path | None:
        """The picture meant by `written`, in a table that lies in the folder `beside`."""
        direct = beside / written.replace("\\", "/")
        if len(direct.name.encode()) < 256 and direct.is_file():
            return direct
        name = PureWindowsPath(_fold(written))
        stem = name.stem if name.suffix in PICTURE_SUFFIXES else name.name

        def agreement(path: Path) -> tuple[int, bool, bool]:
            shared = sum(_fold(part) in name.parts[:-1] for part in path.parent.parts)
            return shared, _fold(path.name) == name.name, path.is_relative_to(beside)

        candidates = sorted(self._by_stem.get(stem, ()), key=agreement, reverse=True)
        if len(candidates) > 1 and agreement(candidates[0]) == agreement(candidates[1]):
            raise InputError(
                f"{written!r} could be {candidates[0]} or {candidates[1]}. Give its full path."
            )
        # test/7.jpg must not stand in for a missing train/7.jpg.
        if candidates and len(name.parts) == 2 and not agreement(candidates[0])[0]:
            return None if (beside / written.replace("\\", "/")).parent.is_dir() else candidates[0]
        return candidates[0] if candidates else None

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in filter(is_picture, files_under(self.root) if self.root.is_dir() else ()):
            index[_fold(path.stem)].append(path)
        return index


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
