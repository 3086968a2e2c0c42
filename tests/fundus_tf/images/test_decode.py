import struct
import zlib

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from fundus_tf.images.decode import read_photograph
from fundus_tf.utils.errors import Refused, Status
from tests.pictures import encoded, retina

UPRIGHT = retina()[40:440]
# How to store a picture so that each EXIF orientation shows it upright.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def assert_reads_upright(path, tolerance=0.0):
    photograph = read_photograph(path, 448)
    assert photograph.size == (480, 400)
    assert np.abs(photograph.pixels.astype(int) - UPRIGHT).mean() <= tolerance


def dicom(path, pixels):
    file = pydicom.Dataset()
    file.file_meta = pydicom.dataset.FileMetaDataset()
    file.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    file.PatientName = "Secret^Patient"
    file.set_pixel_data(pixels, "RGB", 8 if pixels.dtype == np.uint8 else 12)
    file.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"é 眼{suffix}"
    Image.fromarray(UPRIGHT).transpose(STORED[orientation]).save(path, exif=exif)
    assert_reads_upright(path, 2.5 if suffix == ".jpg" else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("white", [4095, 65535])
def test_16_bit_files(tmp_path, suffix, white):
    (tmp_path / "eye").write_bytes(
        encoded(np.round(UPRIGHT / 255 * white).astype("uint16"), suffix)
    )
    assert_reads_upright(tmp_path / "eye")


def test_transparent_pixels_are_surround(tmp_path):
    clear = UPRIGHT.max(-1, keepdims=True) == 0
    rgba = np.dstack([np.where(clear, 200, UPRIGHT), np.where(clear, 0, 255)]).astype("uint8")
    Image.fromarray(rgba).save(tmp_path / "eye.png")
    assert_reads_upright(tmp_path / "eye.png")


def test_dicom(tmp_path):
    assert_reads_upright(dicom(tmp_path / "8", UPRIGHT))
    assert_reads_upright(dicom(tmp_path / "12", np.round(UPRIGHT / 255 * 4095).astype("uint16")))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_large_pictures_are_reduced_but_keep_their_size(tmp_path, suffix):
    (tmp_path / "eye").write_bytes(encoded(cv2.resize(UPRIGHT, (1203, 1001)), suffix))
    photograph = read_photograph(tmp_path / "eye", 160)
    assert (photograph.size, photograph.pixels.shape) == ((1203, 1001), (501, 602, 3))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"image,grade",
        encoded(UPRIGHT)[:9000],
        encoded(UPRIGHT)[:9000] + b"\xff\xd9",
        encoded(UPRIGHT)[:9000] + encoded(UPRIGHT)[14000:],
        encoded(UPRIGHT, ".png")[:90000],
        encoded(UPRIGHT, ".tif")[:90000],
        bytes(128) + b"DICM" + bytes(50),
    ],
    ids=range(8),
)
def test_damage_is_refused(tmp_path, data):
    (tmp_path / "eye.jpg").write_bytes(data)
    with pytest.raises(Refused, match=Status.UNREADABLE):
        read_photograph(tmp_path / "eye.jpg", 448)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_the_size_limit_is_read_from_the_header(tmp_path, side):
    data = encoded(UPRIGHT, ".png")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "huge.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(Refused, match=Status.TOO_LARGE):
        read_photograph(tmp_path / "huge.png", 448)
