"""Bytes to text, and the forms in which two texts count as the same."""

import re
import unicodedata
from contextlib import suppress

from rsmdist.errors import InputError

# What programs really save. With rarer ones to choose from, short texts are often mistaken.
_USUAL = (
    "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "iso8859-1", "cp1250", "cp1251",
    "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r", "cp932", "euc_jis_2004", "gb18030",
    "big5hkscs", "cp949",
)  # fmt: skip
_CONTEXT = (
    256  # bytes before the first odd line: alone it may say too little, and more drown it out
)
FENCE = re.compile(r"\s*(```|~~~)[`~]*\s*\w*\s*")


def decode(data: bytes, encoding: str | None = None, name: str = "The text") -> tuple[str, str]:
    """The text and its encoding: UTF-8 if it is that, else `encoding`, else the likeliest."""
    start = 0  # of the first line that tells encodings apart
    if 8 * data.count(0, 0, 4096) <= len(data[:4096]):  # UTF-16 can be valid UTF-8 too
        try:
            return data.decode("utf-8").removeprefix("\ufeff"), "utf-8"
        except UnicodeDecodeError as error:
            start = data.rfind(b"\n", 0, error.start) + 1
    if not encoding:
        import chardet

        encoding = chardet.detect(data[max(0, start - _CONTEXT) :], include_encodings=_USUAL)[
            "encoding"
        ]
    with suppress(UnicodeError):
        if encoding:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
    line = data.count(b"\n", 0, start) + 1
    raise InputError(
        f"{name} is not text in {encoding or 'a usual encoding'}: see from line {line}. "
        "If it is text, name its encoding, such as cp1251 or shift_jis, in data.encoding "
        "(for a model, --encoding)."
    )


def decode_text(data: bytes, encoding: str | None = None, name: str = "The text") -> str:
    return decode(data, encoding, name)[0]


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{encoding!r} is not an encoding. Some are utf-16, cp1251, shift_jis and gbk."
        ) from error
    return encoding


def fold(text: str) -> str:
    """Without letter case and variant letters. Unicode would leave a loose dot after a Turkish İ."""
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")


def unfenced(text: str) -> str:
    """Without a Markdown code fence around all of it. Line numbers stay."""
    if text.lstrip()[:3] not in ("```", "~~~"):
        return text
    return "\n".join("" if FENCE.fullmatch(line) else line for line in text.split("\n"))
