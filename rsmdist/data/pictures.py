"""Files, Pillow images and arrays to upright 8-bit pixels."""

import io
import os
import warnings
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from rsmdist.data.locations import read_file
from rsmdist.errors import InputError

MAX_PIXELS = 170_000_000
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif",
    ".ppm", ".pgm", ".pbm", ".pnm", ".jp2",
    ".heic", ".heif",  # not decoded, but listed so that they are refused by name
)  # fmt: skip
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")


def is_picture(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def decode_image(
    data: bytes, max_side: int, colour: bool = False, name: str = "The image"
) -> np.ndarray:
    """Grey or RGB, scaled down to `max_side`. Transparency is white."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return fit_image(_opened(data, max_side), max_side, colour)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has more than the limit of {MAX_PIXELS:,} pixels.") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise InputError(f"{name} is not a readable image.") from error


def _opened(data: bytes, max_side: int) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if image.mode.startswith("RGB") and image.format != "BMP" and ";16" in str(image.tile):
        import cv2  # Pillow keeps only the upper byte, which is nearly empty at 12 bits

        deep: Any = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        alpha = (deep[..., 3:] >> 8).astype(np.uint8)
        shallow = Image.fromarray(np.dstack([_to_bytes(deep[..., 2::-1]), alpha]))
        shallow.info = image.info
        return shallow
    image.draft(None, (2 * max_side, 2 * max_side))
    try:
        image.load()
    except OSError:
        # A JPEG that lacks only its end marker gives the same pixels whatever fills the gap.
        ends = (data + filling * 64 + b"\xff\xd9" for filling in (b"\0", b"\xaa"))
        one, other = (Image.open(io.BytesIO(whole), formats=["JPEG"]) for whole in ends)
        if one.tobytes() != other.tobytes():
            raise
        return _opened(data + b"\xff\xd9", max_side)
    return image


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """White is the top of the smallest usual range that holds the values: 1, or 8, 10, 12... bits."""
    values = values.astype(np.float32)
    values[~np.isfinite(values)] = 0
    low, peak = float(values.min()), float(values.max())
    if low < -peak / 10:  # signed measurements, which have no black
        values, white = values - low, (peak - low) or 1
    elif peak < 16:
        white = max(peak, 1)
    else:  # resampling overshoots a range a little
        white = next((2**b - 1 for b in (8, 10, 12, 14, 16) if peak < 1.1 * 2**b), peak)
    return np.rint(values.clip(0, white) * (255 / white)).astype(np.uint8)


def fit_image(image: Image.Image, max_side: int, colour: bool) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB" if colour else "L")
    if min(image.size) * max_side < max(image.size):  # `thumbnail` could leave it no pixels
        image = image.resize((max_side, 1) if image.width > image.height else (1, max_side))
    image.thumbnail((max_side, max_side), Image.Resampling.BICUBIC)
    return np.asarray(image)


def load_image(image: Any, max_side: int, colour: bool) -> np.ndarray:
    """From a path or URI, a file's bytes, a Pillow image or an array of grey or RGB pixels."""
    if isinstance(image, bytes):
        return decode_image(image, max_side, colour)
    if isinstance(image, str | os.PathLike):
        return decode_image(read_file(str(image)), max_side, colour, str(image))
    image = image if isinstance(image, Image.Image) else _from_array(image)
    return fit_image(image, max_side, colour)


def _from_array(array: Any) -> Image.Image:
    pixels = np.asarray(array)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    shaped = pixels.size and pixels.ndim >= 2 and pixels.shape[2:] in ((), (2,), (3,), (4,))
    if pixels.dtype.kind not in "buif" or not shaped:
        raise InputError(
            "An image must be a path, bytes, a Pillow image, or numbers in the shape (height, "
            f"width) or (height, width, channels), not {pixels.dtype} in the shape {pixels.shape}."
        )
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _to_bytes(pixels))
