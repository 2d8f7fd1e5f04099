"""The one way from bytes to pixels and back."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pi_heif
from defusedxml import ElementTree
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from visual_explica.core.reasons import Reason
from visual_explica.core.text_files import decode_text

# Raise this when more files can be read, so that those that could not are tried again.
DECODER_VERSION = 2
# Low enough that one picture cannot exhaust a laptop's memory.
MAX_PIXELS = 80_000_000
# Above any camera's output. Such a JPEG is decoded at half its size.
_MAX_JPEG_PIXELS = 4 * MAX_PIXELS
MAX_BYTES = 200_000_000

# What browsers show and phones write. Pillow's other readers are not for strangers' files: EPS runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "ICO")
_SRGB = ImageCms.createProfile("sRGB")
_DISPLAY_GAMMA = 2.2
_MAX_CREDIT = 200

# Pillow warns of oddities in files that it goes on to read. The filter is global because decoding is threaded.
warnings.filterwarnings("ignore", module=r"PIL\.")
Image.MAX_IMAGE_PIXELS = _MAX_JPEG_PIXELS
pi_heif.register_heif_opener()


class UnusableImageError(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.value)
        self.reason = reason


def read_image_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnusableImageError(Reason.TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise UnusableImageError(Reason.MISSING_FILE) from error


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """The picture as a browser first shows it on a white page: upright, 8-bit sRGB, without metadata.

    A JPEG decodes much faster at a fraction of its size, which `at_least` allows down to that many pixels a side.
    """
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if is_too_large(data, size := image.size):
                raise UnusableImageError(Reason.TOO_LARGE)
            if image.info.get("default_image"):  # An animated PNG's still for old viewers; browsers skip it.
                image.seek(1)
            if at_least or size[0] * size[1] > MAX_PIXELS:
                image.draft(None, (at_least, at_least) if at_least else (size[0] // 2, size[1] // 2))
            image.load()
            return _upright(_to_srgb(image), image)
    except UnusableImageError:
        raise
    except Image.DecompressionBombError as error:
        raise UnusableImageError(Reason.TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnusableImageError(Reason.UNSUPPORTED_FORMAT) from error
    except Exception as error:  # Pillow's readers raise errors of every kind on damaged input.
        raise UnusableImageError(Reason.DAMAGED) from error


def is_too_large(head: bytes, size: tuple[int, int]) -> bool:
    return size[0] * size[1] > (_MAX_JPEG_PIXELS if head.startswith(b"\xff\xd8") else MAX_PIXELS)


def peek_size(head: bytes) -> tuple[int, int] | None:
    """The size that a file's first bytes declare, or None if they are too few or no picture's."""
    try:
        with Image.open(io.BytesIO(head), formats=_FORMATS) as image:
            return image.size
    except Image.DecompressionBombError:
        return MAX_PIXELS, MAX_PIXELS
    except Exception:  # noqa: BLE001 - as in `decode`
        return None


def embedded_credits(data: bytes) -> tuple[str | None, str | None]:
    """The author and the copyright notice, from XMP or else from EXIF."""
    tags = {"creator": ExifTags.Base.Artist, "rights": ExifTags.Base.Copyright}
    found: dict[str, str] = {}
    with suppress(Exception), Image.open(io.BytesIO(data), formats=_FORMATS) as image:  # Credits are a bonus.
        exif = image.getexif()
        # Pillow reads EXIF text as Latin-1, whatever it is.
        found = {name: decode_text(str(exif.get(tag, "")).encode("latin-1")) for name, tag in tags.items()}
        xmp = ElementTree.fromstring(image.info["xmp"].rstrip(b"\0 "))
        for name in tags:
            found[name] = xmp.findtext(f".//{{*}}{name}//{{*}}li") or found[name]
    author, notice = (" ".join(found.get(name, "").replace("\0", " ").split())[:_MAX_CREDIT] or None for name in tags)
    return author, notice


def shrink(image: Image.Image, max_side: int) -> Image.Image:
    scale = max_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def encode_jpeg(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling="4:4:4")
    return buffer.getvalue()


def _to_srgb(source: Image.Image) -> Image.Image:
    image = _to_8_bits(source)
    alpha = None
    if image.has_transparency_data:
        layered = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
        image, alpha = layered.convert(layered.mode[:-1]), layered.getchannel("A")
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")

    if profile := source.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError, OSError):  # Browsers ignore a broken or mismatched profile too.
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), _SRGB, outputMode="RGB") or image
    elif (gamma := source.info.get("gamma")) and "srgb" not in source.info:
        image = image.point(lambda level: round(255 * (level / 255) ** (1 / (gamma * _DISPLAY_GAMMA))))

    page = Image.new("RGB", image.size, "white")
    page.paste(image.convert("RGB"), mask=alpha)
    return page


def _to_8_bits(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F"):  # Measurements, with no agreed white.
        raise UnusableImageError(Reason.UNSUPPORTED_FORMAT)
    if not image.mode.startswith("I;16"):
        return image
    levels = np.asarray(image)  # Pillow's own conversion clips 16-bit gray instead of scaling it.
    gray = Image.fromarray((levels >> 8).astype(np.uint8))
    if (transparent := image.info.get("transparency")) is not None:
        gray.putalpha(Image.fromarray(levels != transparent).convert("L"))
    return gray


def _upright(image: Image.Image, source: Image.Image) -> Image.Image:
    orientation = None
    with suppress(Exception):  # Damaged EXIF leaves the pixels good.
        orientation = source.getexif().get(ExifTags.Base.Orientation)
    if orientation not in range(2, 9):
        return image
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(image)
