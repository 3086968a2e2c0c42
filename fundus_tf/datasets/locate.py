"""Finding the file that a table's cell names."""

import functools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath, PureWindowsPath

from fundus_tf.images.files import PICTURE_SUFFIXES, files_under, is_picture
from fundus_tf.utils.errors import InputError


class Locator:
    """Names may lack the extension or folders, use backslashes, or differ in letter case."""

    def __init__(self, root: Path, files: Iterable[Path] | None = None) -> None:
        """It searches `files`, or else every picture under `root`."""
        self.root, self._files = root, files

    def find(self, written: str, beside: Path) -> Path | None:
        """The picture meant by `written`, in a table that lies in the folder `beside`."""
        direct = beside / written.replace("\\", "/")
        if os.path.isfile(direct):  # noqa: PTH113, pathlib raises on a name that is too long
            return direct
        name = PureWindowsPath(_fold(written))

        def agreement(path: Path) -> tuple[bool, int, bool, bool]:
            depth = len(_folders(path.relative_to(self.root))) if name.anchor else 0
            same_name = _fold(path.name) == name.name
            in_place = len(name.parts) > 1 and _folders(path) == _folders(direct)
            return in_place, depth, same_name, path.is_relative_to(beside)

        named = self._by_stem.get(_stem(name), ())
        candidates = [path for path in named if self._in_named_folder(path, name, direct)]
        candidates.sort(key=agreement, reverse=True)
        if len(candidates) > 1 and agreement(candidates[0]) == agreement(candidates[1]):
            raise InputError(
                f"{written!r} could be {candidates[0]} or {candidates[1]}. Give its full path."
            )
        return candidates[0] if candidates else None

    def _in_named_folder(self, path: Path, name: PureWindowsPath, direct: Path) -> bool:
        """clinicA/2024/1.jpg must not stand in for a missing clinicB/2024/1.jpg."""
        found, written, home = _folders(path), _folders(name), _folders(direct)
        if not written or found == home:
            return True
        if os.path.isdir(direct.parent):  # noqa: PTH112
            # Archives often unpack into train/train.
            return found == (*home, home[-1])
        if name.anchor:  # from another computer: it must end with the whole path from the root
            own = _folders(path.relative_to(self.root)) or found[-1:]
            return written[-len(own) :] == own
        return found[-len(written) :] == written

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        under_root = filter(is_picture, files_under(self.root) if self.root.is_dir() else ())
        for path in self._files or under_root:
            index[_stem(path)].append(path)
        return index


def _stem(path: PurePath) -> str:
    return _fold(path.stem if path.suffix.lower() in PICTURE_SUFFIXES else path.name)


def _folders(path: PurePath) -> tuple[str, ...]:
    return PurePath(_fold(os.path.normpath(path.parent.as_posix()))).parts


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
