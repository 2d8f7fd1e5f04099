import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.pictures import encoded, photo
from tests.support.workspaces import FIXTURES
from visual_explica.core.reasons import Reason
from visual_explica.pictures.decoder import UnusableImageError, decode, encode_jpeg

CAT = photo("chelsea")


def distance(first, second):
    assert (first.mode, first.size) == ("RGB", second.size)
    return np.abs(np.asarray(first, int) - np.asarray(second.convert("RGB"), int)).mean()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("RGB", "WEBP"),
        ("RGB", "AVIF"),
        ("RGB", "BMP"),
        ("CMYK", "JPEG"),
        ("LAB", "TIFF"),
        ("RGBA", "PNG"),
        ("P", "GIF"),
    ],
)
def test_other_formats_and_color_spaces_look_the_same(mode, format):
    image = CAT.quantize() if mode == "P" else CAT.convert(mode)
    assert distance(decode(encoded(image, format)), CAT) < 5


def test_16_bit_gray_is_scaled_and_not_clipped():
    deep = Image.fromarray(np.asarray(CAT.convert("L")).astype(np.uint16) * 257)
    assert distance(decode(encoded(deep, "PNG")), CAT.convert("L")) == 0


@pytest.mark.parametrize(
    ("mode", "options"), [("RGBA", {}), ("LA", {}), *((m, {"transparency": 0}) for m in ("P", "L", "I;16"))]
)
def test_transparency_shows_a_white_page(mode, options):
    assert decode(encoded(Image.new(mode, (8, 8)), "PNG", **options)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_a_rotated_picture_comes_upright_and_loses_its_metadata(format):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "A name"
    upright = decode(encoded(CAT.transpose(Image.Transpose.ROTATE_90), format, exif=exif.tobytes()))
    assert distance(upright, CAT) < 5
    assert not Image.open(io.BytesIO(encode_jpeg(upright, 90))).getexif()


def test_an_embedded_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    stored = Image.merge("RGB", CAT.split()[::-1])
    assert distance(decode(encoded(stored, "PNG", icc_profile=swapped)), CAT) < 1
    assert distance(decode(encoded(CAT, "PNG", icc_profile=b"nonsense")), CAT) == 0


def test_a_linear_png_is_brightened_as_browsers_do():
    data = encoded(Image.new("RGB", (4, 4), (55, 55, 55)), "PNG")
    linear = data[:33] + png_chunk(b"gAMA", struct.pack(">I", 100_000)) + data[33:]
    assert decode(linear).getpixel((0, 0)) == (127, 127, 127)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG"])
def test_an_animation_gives_its_first_frame(format):
    red, blue = (Image.new("RGB", (32, 32), color) for color in ("red", "blue"))
    assert distance(decode(encoded(red, format, save_all=True, append_images=[blue])), red) < 3


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", Reason.UNSUPPORTED_FORMAT),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", Reason.UNSUPPORTED_FORMAT),
        (encoded(CAT, "EPS"), Reason.UNSUPPORTED_FORMAT),
        (encoded(CAT)[:5000], Reason.DAMAGED),
        (encoded(CAT, "PNG")[:5000], Reason.DAMAGED),
    ],
    ids=["empty", "svg", "eps", "cut jpeg", "cut png"],
)
def test_a_bad_file_is_refused_with_its_reason(data, reason):
    with pytest.raises(UnusableImageError) as refusal:
        decode(data)
    assert refusal.value.reason is reason


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_absurd_size_is_refused_from_the_header(side):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    with pytest.raises(UnusableImageError, match="too_large"):
        decode(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b""))


def test_a_phones_200_megapixel_jpeg_is_read_at_half_its_size():
    assert decode(encoded(Image.new("L", (16320, 12240), 90))).size == (8160, 6120)


def test_heic_is_read():
    assert distance(decode((FIXTURES / "chelsea.heic").read_bytes()), CAT.reduce(4)) < 5
