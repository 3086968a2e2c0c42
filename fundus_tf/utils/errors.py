"""The errors that users are meant to read."""

import math
from enum import StrEnum


class InputError(ValueError):
    """Something the user gave can't be used. The message names the cause."""


class Status(StrEnum):
    """What became of one photograph."""

    OK = "ok"
    MISSING = "file not found or not readable"
    UNREADABLE = "damaged file or unsupported format"
    SEVERAL = "several pictures in one file"
    TOO_LARGE = "too large"
    TOO_SMALL = "too small"
    TOO_DARK = "too dark"
    NO_DETAIL = "no retinal detail"
    NOT_FUNDUS = "not a colour fundus photograph"


class Refused(InputError):
    """A picture that can't be graded. `status` is the reason, as in the results' tables.

    `quality` is NaN unless the quality check refused it.
    """

    def __init__(self, status: str, quality: float = math.nan) -> None:
        super().__init__(status)
        self.status, self.quality = status, quality
