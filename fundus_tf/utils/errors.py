"""The errors that users are meant to read."""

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
    """A picture that can't be graded. `status` is the reason, as in the results' tables."""

    def __init__(self, status: str) -> None:
        super().__init__(status)
        self.status = status
