"""From a file to upright 8-bit RGB pixels. Nothing else of the file is kept."""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from fundus_tf.images.pixels import MAX_BYTES, MAX_PIXELS, REDUCTIONS, halvings, standard_pixels
from fundus_tf.utils.errors import Refused, Status

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM")


@dataclass(frozen=True)
class Photograph:
    pixels: np.ndarray  # may be reduced
    size: tuple[int, int]  # width and height of the upright original


def read_photograph(path: Path, needed: int) -> Photograph:
    """Decode `path`, reduced as far as a network input of `needed` pixels allows."""
    try:
        if not path.is_file():
            raise Refused(Status.MISSING)
        if path.stat().st_size > MAX_BYTES:
            raise Refused(Status.TOO_LARGE)
        data = path.read_bytes()
    except OSError as error:
        raise Refused(Status.MISSING) from error
    try:
        decode = _decode_dicom if data[128:132] == b"DICM" else _decode_picture
        stored, (width, height), orientation = decode(data, needed)
    except Refused:
        raise
    except Image.DecompressionBombError as error:
        raise Refused(Status.TOO_LARGE) from error
    except Exception as error:  # decoders raise anything on damage, and may quote metadata
        raise Refused(Status.UNREADABLE) from error
    if orientation != 1 or stored.dtype != np.uint8 or stored.shape[-1] != 3:
        stored = standard_pixels(stored, orientation).numpy()
    return Photograph(stored, (height, width) if orientation > 4 else (width, height))


def _decode_picture(data: bytes, needed: int) -> tuple[np.ndarray, tuple[int, int], int]:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as header:
        width, height = _reduced_size(*header.size, needed)
        # OpenCV turns a TIFF upright by itself.
        tags = {} if header.format == "TIFF" else header.getexif()
    orientation = tags.get(ExifTags.Base.Orientation, 1)
    if header.format in ("JPEG", "MPO"):
        pixels = simplejpeg.decode_jpeg(data, min_width=width, min_height=height, strict=True)
    else:
        pixels = np.atleast_3d(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))
        pixels = _shrunk(pixels, width, height)
        if pixels.shape[-1] >= 3:
            pixels[..., :3] = pixels[..., 2::-1].copy()
    return pixels, header.size, orientation if orientation in range(1, 9) else 1


def _decode_dicom(data: bytes, needed: int) -> tuple[np.ndarray, tuple[int, int], int]:
    import pydicom

    dicom = pydicom.dcmread(io.BytesIO(data))
    size = (dicom.Columns, dicom.Rows)
    reduced = _reduced_size(*size, needed)
    if int(dicom.get("NumberOfFrames") or 1) > 1:  # which frame is the photograph?
        raise Refused(Status.UNREADABLE)
    pixels = np.atleast_3d(dicom.pixel_array)
    if pixels.dtype == np.uint16:
        pixels = pixels << (16 - dicom.BitsStored)
    return _shrunk(pixels, *reduced), size, 1


def _reduced_size(width: int, height: int, needed: int) -> tuple[int, int]:
    if width * height > MAX_PIXELS:
        raise Refused(Status.TOO_LARGE)
    reduction = REDUCTIONS[halvings(min(width, height), needed)]
    return -(-width // reduction), -(-height // reduction)


def _shrunk(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    if pixels.dtype not in (np.uint8, np.uint16):
        raise Refused(Status.UNREADABLE)
    return np.atleast_3d(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
