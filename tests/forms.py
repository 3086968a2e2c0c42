"""One eye in the forms that users' files take, all generated."""

import io

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image, PngImagePlugin
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from fundus_tf.utils.errors import Status
from tests.pictures import encoded, retina

EYE = retina()[40:440]
DEEP = np.round(EYE / 255 * 4095).astype("uint16")
SIDEWAYS = np.rot90(EYE)  # upright under orientation 6
PALETTE = Image.fromarray(EYE).quantize(256)
JPEG, END = encoded(EYE), b"\xff\xd9"
LOSSLESS = {"lossless": True, "colorspace": "RGB", "outcolorspace": "RGB"}


def saved(pixels, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(
        file, kind, **options
    )
    return file.getvalue()


def with_second(kind, second):
    return saved(EYE, kind, save_all=True, append_images=[Image.fromarray(second)])


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def png_text(key, text):
    info = PngImagePlugin.PngInfo()
    info.add_itxt(key, text)
    return info


def exif_moved_to_the_end(png):
    start = png.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(png[start : start + 4])
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


def tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in pages:
            writer.write(page, photometric="rgb", **options)
    return file.getvalue()


def dicom(pixels=EYE, syntax=None, frame=None, colours="RGB", bare=False, **elements):
    file, written = pydicom.Dataset(), io.BytesIO()
    file.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    file.PatientName = "Secret^Patient"
    kind = "RGB" if pixels.ndim > 2 else colours
    file.set_pixel_data(pixels, kind, 8 if pixels.dtype == np.uint8 else 12)
    file.update({"PhotometricInterpretation": colours, **elements})
    if frame:
        file.PixelData, file.file_meta.TransferSyntaxUID = encapsulate([bytes(frame)], 3), syntax
    elif syntax:
        file.compress(syntax)
    if bare:
        del file.file_meta
    file.save_as(written, enforce_file_format=not bare, implicit_vr=bare)
    return written.getvalue()


def palette_dicom():
    tables = np.uint16(PALETTE.getpalette()).reshape(-1, 3).T * 257
    elements = {}
    for name, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        elements[f"{name}PaletteColorLookupTableDescriptor"] = [len(table), 0, 16]
        elements[f"{name}PaletteColorLookupTableData"] = table.tobytes()
    return dicom(np.asarray(PALETTE), colours="PALETTE COLOR", **elements)


def zeroed_scan_header(jpeg):
    end = jpeg.index(b"\xff\xda") + 14
    return jpeg[: end - 3] + bytes(3) + jpeg[end:]


def unmarked_rgb_jpeg():
    """Only the DICOM header says that its channels are R, G and B."""
    jpeg = saved(EYE, "JPEG", keep_rgb=True, quality=95).replace(b"Adobe", b"Other")
    jpeg = jpeg.replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0")
    return jpeg.replace(b"R\0G\0B\0", b"\1\0\2\0\3\0")


def framed(eye=EYE, colour=0, noise=0, bars=(), margin=60):
    """The eye on a wider surround, with white bars at the given slices."""
    picture = np.pad(eye, ((margin,), (margin,), (0,)))
    surround = np.random.default_rng(0).normal(colour, noise, picture.shape)
    picture = np.where(picture.max(-1, keepdims=True) > 12, picture, surround.clip(0, 255))
    for bar in bars:
        picture[bar] = 250
    return picture.astype("uint8")


def in_a_phones_frame(eye=EYE):
    return np.pad(eye, ((750, 1000), (1400, 900), (0, 0)))


ODDITIES = {
    "padding-before-end": lambda jpeg: jpeg[:-2] + bytes(40) + END,
    "other-padding": lambda jpeg: jpeg[:-2] + b"\xaa" * 40 + END,
    "padding-in-header": lambda jpeg: jpeg.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "zeroed-scan-header": zeroed_scan_header,
    "jfif-2": lambda jpeg: jpeg.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "trailer": lambda jpeg: jpeg + b"Camera\0\0",
}
STREAMS = {
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(EYE, **LOSSLESS),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode(EYE),
    uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(EYE, codecformat="j2k"),
    uid.HTJ2KLossless: imagecodecs.htj2k_encode(EYE, reversible=True),
}
_ADOBE = JPEG[:20] + b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1" + JPEG[20:]
_XMP = '<rdf:Description tiff:Orientation="6"/>'
_PLANES = {"planarconfig": "separate", "compression": "lzw"}

# These hold EYE's very pixels.
EXACT = {
    "plain.png": encoded(EYE, ".png"),
    "12-bit.png": encoded(DEEP, ".png"),
    "16-bit.png": encoded(EYE * np.uint16(257), ".png"),
    "exif.png": saved(SIDEWAYS, "PNG", exif=exif(6)),
    "late-exif.png": exif_moved_to_the_end(saved(SIDEWAYS, "PNG", exif=exif(6))),
    "xmp.png": saved(SIDEWAYS, "PNG", pnginfo=png_text("XML:com.adobe.xmp", _XMP)),
    "plain.bmp": saved(EYE, "BMP"),
    "plain.webp": saved(EYE, "WEBP", lossless=True, method=0),
    "planar.tif": tiff(np.moveaxis(EYE, -1, 0), **_PLANES),
    "planar-16-bit-turned.tif": tiff(
        np.moveaxis(SIDEWAYS, -1, 0) * np.uint16(257), extratags=[(274, "H", 1, 6)], **_PLANES
    ),
    "thumbnail-last.tif": tiff(EYE, EYE[::4, ::4]),
    "thumbnail-first.tif": tiff(EYE[::4, ::4], EYE),
    "plain.dcm": dicom(),
    "12-bit.dcm": dicom(DEEP),
    "no-preamble.dcm": dicom()[132:],
    "no-header": dicom(bare=True),
    "rle.dcm": dicom(syntax=uid.RLELossless),
    **{f"{syntax.keyword}.dcm": dicom(EYE, syntax, frame) for syntax, frame in STREAMS.items()},
    "12-bit-lossless.dcm": dicom(
        DEEP, uid.JPEGLossless, imagecodecs.jpeg8_encode(DEEP, bitspersample=12, **LOSSLESS)
    ),
    "12-bit-2000.dcm": dicom(
        DEEP, uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(DEEP, bitspersample=12), "YBR_RCT"
    ),
}
# These hold them as nearly as their compression allows.
LOSSY = {
    "plain.jpg": JPEG,
    **{f"{name}.jpg": oddity(JPEG) for name, oddity in ODDITIES.items()},
    "progressive.jpg": saved(EYE, "JPEG", progressive=True),
    "cmyk.jpg": saved(Image.fromarray(EYE).convert("CMYK"), "JPEG"),
    "exif.jpg": saved(SIDEWAYS, "JPEG", exif=exif(6)),
    "xmp.jpg": saved(SIDEWAYS, "JPEG", xmp=_XMP.encode()),
    "xmp-element.jpg": saved(SIDEWAYS, "JPEG", xmp=b"<tiff:Orientation>6</tiff:Orientation>"),
    "exif-over-xmp.jpg": saved(EYE, "JPEG", exif=exif(1), xmp=_XMP.encode()),
    "preview.jpg": with_second("MPO", EYE[::2, ::2]),
    "palette.png": saved(PALETTE, "PNG"),
    "palette.dcm": palette_dicom(),
    "baseline.dcm": dicom(EYE, uid.JPEGBaseline8Bit, JPEG, "YBR_FULL_422"),
    "adobe-marker.dcm": dicom(EYE, uid.JPEGBaseline8Bit, _ADOBE, "YBR_FULL_422"),
    "unmarked-rgb.dcm": dicom(EYE, uid.JPEGBaseline8Bit, unmarked_rgb_jpeg()),
    "12-bit-jpeg.dcm": dicom(
        DEEP, uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(DEEP, 95), "YBR_FULL_422"
    ),
    "ybr-jpeg-ls.dcm": dicom(
        EYE,
        uid.JPEGLSLossless,
        imagecodecs.jpegls_encode(convert_color_space(EYE, "RGB", "YBR_FULL")),
        "YBR_FULL",
    ),
}
_GREY = encoded(framed(colour=128)[70:])  # the field reaches the top row, and grey fills the last
REFRAMED = {
    "large.jpg": encoded(cv2.resize(EYE, (1203, 1001))),
    "large.png": encoded(cv2.resize(EYE, (1203, 1001)), ".png"),
    "small-field.jpg": encoded(in_a_phones_frame()),
    "grey-surround.jpg": _GREY,
    "grey-surround-and-trailer.jpg": ODDITIES["trailer"](_GREY),
    "blue-surround.png": encoded(framed(colour=(10, 14, 40)), ".png"),
    "noisy-surround.jpg": encoded(framed(colour=15, noise=10)),
    "white-bar.jpg": encoded(framed(bars=[np.s_[:, -30:]])),
}
REFUSED = {
    "empty.jpg": (b"", Status.UNREADABLE),
    "cut.jpg": (JPEG[:9000], Status.UNREADABLE),
    "cut-and-closed.jpg": (JPEG[:9000] + END, Status.UNREADABLE),
    "cut-grey-surround.jpg": (encoded(framed(colour=128))[:25000] + END, Status.UNREADABLE),
    "cut.png": (EXACT["plain.png"][:90000], Status.UNREADABLE),
    "dark.png": (encoded(EYE // 18, ".png"), Status.TOO_DARK),
    "animated.png": (with_second("PNG", EYE[::-1]), Status.SEVERAL),
    "animated.webp": (with_second("WEBP", EYE[::-1]), Status.SEVERAL),
    "two-pages.tif": (tiff(EYE, EYE[::-1]), Status.SEVERAL),
    "two-sizes.tif": (tiff(EYE, EYE[50:, 50:]), Status.SEVERAL),
    "two-frames.dcm": (dicom(np.stack([EYE, EYE])), Status.SEVERAL),
}
