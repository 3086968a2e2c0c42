import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fundus_tf.images.decode import read_photograph
from fundus_tf.utils.errors import InputError, Refused, Status
from tests import forms
from tests.forms import END, EYE, JPEG
from tests.pictures import encoded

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


def assert_reads_upright(picture, tolerance=0.0):
    photograph = read_photograph(picture, 448)
    assert photograph.size == (480, 400)
    assert np.abs(photograph.pixels.astype(int) - EYE).mean() <= tolerance


@pytest.mark.parametrize("name", forms.EXACT | forms.LOSSY)
def test_every_form_is_read(name):
    assert_reads_upright((forms.EXACT | forms.LOSSY)[name], 0 if name in forms.EXACT else 3)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"é 眼{suffix}"
    Image.fromarray(EYE).transpose(STORED[orientation]).save(path, exif=exif)
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        for picture in (path, image, image):
            assert_reads_upright(picture, 2.5 if suffix == ".jpg" else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("white", [4095, 65535])
def test_16_bit_files(tmp_path, suffix, white):
    (tmp_path / "eye").write_bytes(encoded(np.round(EYE / 255 * white).astype("uint16"), suffix))
    assert_reads_upright(tmp_path / "eye")


def test_transparent_pixels_are_surround(tmp_path):
    clear = EYE.max(-1, keepdims=True) == 0
    rgba = np.dstack([np.where(clear, 200, EYE), np.where(clear, 0, 255)]).astype("uint8")
    Image.fromarray(rgba).save(tmp_path / "eye.png")
    assert_reads_upright(tmp_path / "eye.png")


@given(
    st.sets(st.sampled_from(sorted(forms.ODDITIES)), min_size=1),
    st.integers(30, 100),
    st.integers(200, 400),
    st.sampled_from([{}, {"optimize": True}, {"restart_marker_rows": 1}, {"progressive": True}]),
)
def test_an_odd_jpeg_gives_its_twins_pixels_unless_it_is_damaged(names, quality, height, options):
    def odd(jpeg):
        for name, oddity in forms.ODDITIES.items():
            jpeg = oddity(jpeg) if name in names else jpeg
        return jpeg

    names -= {"zeroed-scan-header"} if "progressive" in options else set()  # there it is used
    names -= {"other-padding"} if "padding-before-end" in names else set()
    jpeg = forms.saved(EYE[:height], "JPEG", quality=quality, **options)
    np.testing.assert_array_equal(*(read_photograph(x, 448).pixels for x in (odd(jpeg), jpeg)))
    half = jpeg[: len(jpeg) // 2]
    for damaged in (half + END, half + bytes(10 * len(jpeg)) + END):
        with pytest.raises(Refused, match=Status.UNREADABLE):
            read_photograph(odd(damaged), 448)


@pytest.mark.parametrize("ending", [b"", END])
@pytest.mark.parametrize("syntax", [*forms.STREAMS, forms.uid.JPEGBaseline8Bit])
def test_a_cut_stream_in_a_whole_dicom_file_is_refused(syntax, ending):
    stream = bytes(forms.STREAMS.get(syntax, JPEG))
    with pytest.raises(Refused, match=Status.UNREADABLE):
        read_photograph(forms.dicom(EYE, syntax, stream[: len(stream) // 2] + ending), 448)


@pytest.mark.parametrize("syntax", [*forms.STREAMS, forms.uid.JPEGBaseline8Bit])
def test_a_stream_larger_than_its_dicom_header_says_is_refused(syntax):
    with pytest.raises(Refused, match=Status.UNREADABLE):
        read_photograph(forms.dicom(EYE[:99], syntax, forms.STREAMS.get(syntax, JPEG)), 448)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(
    st.sampled_from(sorted(forms.EXACT | forms.LOSSY)),
    st.dictionaries(st.integers(0, 900) | st.integers(0, 10**6), st.integers(0, 255), max_size=5),
)
def test_a_changed_file_is_read_or_refused(name, changes):
    data = bytearray((forms.EXACT | forms.LOSSY)[name])
    for place, value in changes.items():
        data[place % len(data)] = value
    try:
        pixels = read_photograph(bytes(data), 448).pixels
    except Refused as refusal:
        assert changes and refusal.status in set(Status)
    else:
        assert (pixels.dtype, pixels.shape[2:]) == (np.uint8, (3,))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA", "1", "I;16"])
def test_the_same_pixels_are_read_alike_however_they_arrive(tmp_path, mode):
    image = Image.fromarray(cv2.resize(EYE, (803, 701)))
    image = (image.convert("L") if mode == "I;16" else image).convert(mode)
    image.save(path := tmp_path / "eye.png", compress_level=0)
    expected = read_photograph(path, 160)
    for picture in (str(path), path.read_bytes(), image, np.asarray(image.convert("RGB"))):
        photograph = read_photograph(picture, 160)
        assert photograph.size == expected.size
        np.testing.assert_array_equal(photograph.pixels, expected.pixels)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "RGBX"])
def test_pil_images_in_other_colour_spaces(mode):
    assert_reads_upright(Image.fromarray(EYE).convert(mode), 2)


@pytest.mark.parametrize(
    "picture",
    [EYE / 255, EYE[..., 0], EYE[None], EYE[:0], EYE.T, None, [1], Image.new("F", (9, 9))],
    ids=range(8),
)
def test_what_is_no_picture_gets_an_error_that_says_what_is(picture):
    with pytest.raises(InputError, match=r"uint8 RGB array of shape \(height, width, 3\)"):
        read_photograph(picture, 448)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_large_pictures_are_reduced_but_keep_their_size(tmp_path, suffix):
    (tmp_path / "eye").write_bytes(encoded(cv2.resize(EYE, (1203, 1001)), suffix))
    photograph = read_photograph(tmp_path / "eye", 160)
    assert (photograph.size, photograph.pixels.shape) == ((1203, 1001), (501, 602, 3))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"image,grade",
        JPEG[:9000],
        JPEG[:9000] + b"\xff\xd9",
        JPEG[:9000] + JPEG[14000:],
        encoded(EYE, ".png")[:90000],
        encoded(EYE, ".tif")[:90000],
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
    data = encoded(EYE, ".png")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "huge.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(Refused, match=Status.TOO_LARGE):
        read_photograph(tmp_path / "huge.png", 448)
