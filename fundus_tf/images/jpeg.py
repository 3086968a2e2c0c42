"""Decoding JPEG strictly, while forgiving the oddities that lose no pixel."""

import contextlib
import re
from typing import Any

import numpy as np
import simplejpeg

START, END = b"\xff\xd8", b"\xff\xd9"
# Put before END, it changes the picture only if the decoder had run out of data.
PROBE = bytes(range(1, 255))
_SCAN = b"\xff\xda"
_SEQUENTIAL = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc9")
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # but for restarts, which are part of a scan


def decode_jpeg(data: bytes, **options: Any) -> np.ndarray:
    """RGB pixels, or a ValueError if the file is damaged. The options are simplejpeg's.

    libjpeg reports only its first complaint, and a harmless one may hide a grave one. So an odd
    file is tidied, and must then decode with no complaint at all.
    """
    with contextlib.suppress(ValueError):
        return simplejpeg.decode_jpeg(data, strict=True, **options)
    tidy = _tidied(data)
    # A scan may itself end in a byte or two that look like padding. It may not need more, or a
    # file whose lost half was filled with zeros would pass.
    bare = len(tidy.rstrip(tidy[-1:]))
    for end in range(bare, bare + 3):
        with contextlib.suppress(ValueError):
            return simplejpeg.decode_jpeg(tidy[:end] + END, strict=True, **options)
    return simplejpeg.decode_jpeg(tidy + END, strict=True, **options)


def _tidied(data: bytes) -> bytes:
    """The file up to END, with nothing between its headers and standard values in unused fields."""
    parts, position, is_sequential = [START], len(START), False
    while marker := _MARKER.search(data, position):
        if parts[-1].startswith(_SCAN):
            parts.append(data[position : marker.start()].rstrip(b"\xff"))
        if marker[0] == END:
            return b"".join(parts)
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        header = data[marker.start() : position]
        is_sequential |= marker[0] in _SEQUENTIAL
        if header[4:9] == b"JFIF\0":
            header = header[:9] + b"\1" + header[10:]  # the major version
        elif marker[0] == _SCAN and is_sequential:
            header = header[:-3] + b"\0\x3f\0"  # all 64 coefficients, at full precision
        parts.append(header)
    raise ValueError("The JPEG file has no end.")
