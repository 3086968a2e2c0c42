"""The one photograph in a TIFF file."""

import io

import cv2
import numpy as np
import tifffile

from fundus_tf.images.pixels import check_size, swap_red_and_blue
from fundus_tf.utils.errors import Refused, Status

_LARGEST_THUMBNAIL = 512  # pixels across, for a page that does not say that it is one


def decode_tiff(data: bytes) -> tuple[np.ndarray, int]:
    """The largest page's pixels, and the EXIF orientation that they are left in."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        pages = [page.aspage() for page in file.pages]
        main = max(pages, key=_side)
        check_size(main.imagewidth, main.imagelength)
        small = min(_LARGEST_THUMBNAIL, _side(main) / 2)
        if not all(p is main or p.is_reduced or p.is_mask or _side(p) <= small for p in pages):
            raise Refused(Status.SEVERAL)
        if main.axes == "SYX" and main.photometric == tifffile.PHOTOMETRIC.RGB:
            # OpenCV scrambles separate planes of 16 bits.
            return np.dstack(list(main.asarray())), main.tags.valueof("Orientation", 1)
    index, buffer = pages.index(main), np.frombuffer(data, np.uint8)
    _, (pixels,) = cv2.imdecodemulti(buffer, cv2.IMREAD_UNCHANGED, range=(index, index + 1))
    return swap_red_and_blue(pixels), 1  # OpenCV turns a TIFF upright by itself


def _side(page: tifffile.TiffPage) -> int:
    return max(page.imagewidth, page.imagelength)
