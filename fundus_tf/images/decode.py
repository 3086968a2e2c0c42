"""From a file or a picture in memory to upright 8-bit RGB pixels. Nothing else of it is kept."""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from fundus_tf.images.jpeg import decode_jpeg
from fundus_tf.images.pixels import (
    MAX_BYTES,
    REDUCTIONS,
    check_size,
    halvings,
    standard_pixels,
    swap_red_and_blue,
)
from fundus_tf.images.tiff import decode_tiff
from fundus_tf.utils.errors import InputError, Refused, Status

type Picture = str | Path | bytes | Image.Image | np.ndarray
type _Decoded = tuple[np.ndarray, tuple[int, int], int]  # pixels, full size, orientation

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "PPM")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_BARE_DICOM_STARTS = (b"DICM", b"\2\0\0\0", b"\2\0\1\0", b"\2\0\2\0", b"\x08\0", b"\0\x08\0")
_EXPECTED = (
    "A photograph is a path, a file's bytes, a PIL image of whole numbers, or a uint8 RGB array "
    "of shape (height, width, 3) with values from 0 to 255."
)


@dataclass(frozen=True)
class Photograph:
    """Upright uint8 RGB `pixels`, perhaps reduced, and the original's (width, height) `size`."""

    pixels: np.ndarray
    size: tuple[int, int]

    @property
    def is_reduced(self) -> bool:
        """Whether the file has more pixels."""
        return self.pixels.shape[1] < self.size[0]


def read_photograph(picture: Picture, needed: int) -> Photograph:
    """Decode a picture, and turn it upright.

    Args:
        picture: a path, a file's bytes, a PIL image, or a uint8 RGB array `[height, width, 3]`.
        needed: the side of the network's input. The picture is reduced as far as that allows.

    Raises:
        Refused: the picture is missing, damaged or too large, or the file holds several.
        InputError: `picture` is none of the above.
    """
    try:
        stored, (width, height), orientation = _decode(picture, needed)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise Refused(Status.TOO_LARGE) from error
    except Exception as error:  # decoders raise anything on damage, and may quote metadata
        raise Refused(Status.UNREADABLE) from error
    orientation = int(orientation) if orientation in range(1, 9) else 1
    if orientation != 1 or stored.dtype != np.uint8 or stored.shape[-1] != 3:
        stored = standard_pixels(stored, orientation).numpy()
    return Photograph(stored, (height, width) if orientation > 4 else (width, height))


def is_dicom(head: bytes) -> bool:
    """Whether a file that starts with these 132 bytes is DICOM, with or without its preamble."""
    return head[128:132] == b"DICM" or head.startswith(_BARE_DICOM_STARTS)


def _decode(picture: Picture, needed: int) -> _Decoded:
    match picture:
        case str() | Path():
            return _decode_file(_contents(Path(picture)), needed)
        case bytes():
            return _decode_file(picture, needed)
        case Image.Image() if picture.mode != "F":
            return _shrunk(_pil_pixels(picture), _orientation(picture), needed)
        case np.ndarray(dtype=np.uint8, shape=(height, width, 3)) if height and width:
            return _shrunk(picture, 1, needed)
        case np.ndarray():
            raise InputError(f"{_EXPECTED} Got {picture.dtype} of shape {picture.shape}.")
    raise InputError(f"{_EXPECTED} Got {picture!r:.60}.")


def _contents(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise Refused(Status.MISSING)
        if path.stat().st_size > MAX_BYTES:
            raise Refused(Status.TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise Refused(Status.MISSING) from error


def _decode_file(data: bytes, needed: int) -> _Decoded:
    if is_dicom(data):
        from fundus_tf.images.dicom import decode_dicom  # pydicom is slow to import

        return _shrunk(decode_dicom(data), 1, needed)
    if data.startswith(_TIFF_STARTS):
        return _shrunk(*decode_tiff(data), needed)
    with Image.open(io.BytesIO(data), formats=_FORMATS) as header:
        width, height = _reduced_size(*header.size, needed)
        orientation = _orientation(header)
    if header.format in ("JPEG", "MPO"):  # an MPO's other pictures are previews
        return decode_jpeg(data, min_width=width, min_height=height), header.size, orientation
    if getattr(header, "is_animated", False):
        raise Refused(Status.SEVERAL)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return _shrunk(swap_red_and_blue(pixels), orientation, needed)


def _pil_pixels(image: Image.Image) -> np.ndarray:
    check_size(*image.size)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return np.asarray(image).astype(np.uint16)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _orientation(image: Image.Image) -> int:
    """From EXIF, or else XMP. Pillow turns a TIFF upright as it loads it, and drops the tag."""
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _reduced_size(width: int, height: int, needed: int) -> tuple[int, int]:
    check_size(width, height)
    reduction = REDUCTIONS[halvings(min(width, height), needed)]
    return -(-width // reduction), -(-height // reduction)


def _shrunk(pixels: np.ndarray, orientation: int, needed: int) -> _Decoded:
    if pixels.dtype not in (np.uint8, np.uint16):
        raise Refused(Status.UNREADABLE)
    size = (pixels.shape[1], pixels.shape[0])
    small = cv2.resize(pixels, _reduced_size(*size, needed), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(small), size, orientation
