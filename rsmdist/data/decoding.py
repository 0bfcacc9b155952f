"""Bytes to images and text."""

import io
import warnings
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from rsmdist.data.locations import file_at, read_bytes
from rsmdist.errors import InputError

MAX_PIXELS = 170_000_000
MAX_FILE_BYTES = 512 * 2**20
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")


def decode_text(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    encodings = ["utf-8", "cp1252", "latin-1"]
    return (data and UnicodeDammit(data, user_encodings=encodings).unicode_markup) or ""


def decode_image(data: bytes, max_side: int, colour: bool = False) -> np.ndarray:
    """Upright 8-bit pixels, grey or RGB, scaled down to `max_side`. Transparency is white."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * max_side, 2 * max_side))
            return fit_image(ImageOps.exif_transpose(image), max_side, colour)
    except Image.DecompressionBombError as error:
        raise InputError(f"has more than the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise InputError("is not a readable image") from error


def fit_image(image: Image.Image, max_side: int, colour: bool) -> np.ndarray:
    if image.mode[0] in "IF":
        values = np.asarray(image, np.float32)
        white = (
            1 if image.mode == "F" and values.max() <= 1 else 255 if image.mode == "F" else 65535
        )
        image = Image.fromarray(np.rint(values.clip(0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB" if colour else "L")
    image.thumbnail((max_side, max_side), Image.Resampling.BICUBIC)
    return np.asarray(image)


def load_image(image: Any, max_side: int, colour: bool) -> np.ndarray:
    """From a path or URI, a file's bytes, a Pillow image or an array of grey or RGB pixels."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    if isinstance(image, Image.Image):
        return fit_image(image, max_side, colour)
    name = "The image" if isinstance(image, bytes) else str(image)
    data = image if isinstance(image, bytes) else read_file(name)
    try:
        return decode_image(data, max_side, colour)
    except InputError as error:
        raise InputError(f"{name} {error}.") from error


def read_file(location: str) -> bytes:
    if (file := file_at(location)) is None:
        raise InputError(f"{location} is not a file.")
    if file.size > MAX_FILE_BYTES:
        raise InputError(f"{location} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return read_bytes(location)


def defect(data: bytes, medium: str) -> str:
    """Why a file cannot be used as `images` or `text`; empty if it can."""
    if medium == "text":
        binary = b"\0" in data[:2048] and "\0" in decode_text(data)[:1024]
        return "is not a plain text file" if binary else ""
    try:
        decode_image(data, 16)
    except InputError as error:
        return str(error)
    return ""
