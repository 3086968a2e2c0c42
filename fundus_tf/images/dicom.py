"""The pixels of a DICOM file, in the encodings that archives use, and whose eye they show."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space

from fundus_tf.images.jpeg import END, PROBE, START, decode_jpeg
from fundus_tf.images.pixels import check_size
from fundus_tf.utils.errors import Refused, Status

# Says that the channels are R, G and B. A stream's own JFIF or Adobe marker overrules it.
_ADOBE_RGB = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_BARE_SYNTAXES = {  # by (implicit, little-endian)
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def decode_dicom(data: bytes) -> np.ndarray:
    """Grey or RGB pixels of 8 or 16 bits. A damaged file may raise any exception."""
    dicom = pydicom.dcmread(io.BytesIO(data.removeprefix(b"DICM")), force=True)
    check_size(dicom.Columns, dicom.Rows)
    if int(dicom.get("NumberOfFrames") or 1) > 1:
        raise Refused(Status.SEVERAL)
    if "TransferSyntaxUID" not in dicom.file_meta:
        dicom.file_meta.TransferSyntaxUID = _BARE_SYNTAXES[dicom.original_encoding]  # type: ignore[index]
    syntax = dicom.file_meta.TransferSyntaxUID
    is_jpeg = syntax.is_compressed and syntax != uid.RLELossless
    pixels = _decompressed(dicom, syntax) if is_jpeg else dicom.pixel_array
    if dicom.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, dicom)
    return pixels << (16 - dicom.BitsStored) if pixels.dtype == np.uint16 else pixels


def patient_and_laterality(path: Path) -> tuple[str, str]:
    """The patient's id, never their name, and "L" or "R". Each is empty if the file lacks it."""
    try:
        with path.open("rb") as file:
            file.seek(4 if file.read(4) == b"DICM" else 0)
            dicom = pydicom.dcmread(file, force=True, stop_before_pixels=True)
        side = dicom.get("ImageLaterality") or dicom.get("Laterality")
        return str(dicom.get("PatientID") or "").strip(), str(side or "")
    except Exception:  # pydicom raises anything on damage, which grading reports
        return "", ""


def _decompressed(dicom: pydicom.Dataset, syntax: uid.UID) -> np.ndarray:
    """pydicom's own plug-ins miss damage or misread colours, and the one for lossless is GPL."""
    frame, colours = get_frame(dicom.PixelData, 0), dicom.PhotometricInterpretation
    if END not in frame:  # the JPEG-LS decoder takes seconds to notice
        raise Refused(Status.UNREADABLE)
    # Decoding into a buffer of the declared size stops a stream that claims another.
    shape = (dicom.Rows, dicom.Columns, 3)
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and dicom.BitsStored == 8:
        frame = START + _ADOBE_RGB + frame.removeprefix(START) if colours == "RGB" else frame
        return decode_jpeg(frame, buffer=np.empty(shape, np.uint8))
    depth = np.uint8 if dicom.BitsStored <= 8 else np.uint16
    out = np.zeros(shape if dicom.SamplesPerPixel == 3 else shape[:2], depth)
    if syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(frame, out=out)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame, out=out)
    else:
        pixels = _deep_or_lossless_jpeg(frame, out)
    if not colours.startswith("YBR_FULL"):
        return pixels
    eight_bits = (pixels >> (dicom.BitsStored - 8)).astype(np.uint8)
    return convert_color_space(eight_bits, "YBR_FULL", "RGB")


def _deep_or_lossless_jpeg(frame: bytes, out: np.ndarray) -> np.ndarray:
    """The channels as stored. This decoder has no strict mode, so we probe for missing data."""
    space, body = "RGB" if out.ndim == 3 else "GRAYSCALE", frame[: frame.rindex(END)]
    plain, probed = (
        imagecodecs.jpeg8_decode(data + END, colorspace=space, outcolorspace=space, out=out.copy())
        for data in (body, body + PROBE)
    )
    if not np.array_equal(plain, probed):
        raise Refused(Status.UNREADABLE)
    return plain
