"""The table of data formats."""

from collections.abc import Callable
from typing import NamedTuple

from rsmdist.data import counts, demo, folders, table, voc
from rsmdist.data.dataset import Dataset, Source


class Format(NamedTuple):
    meaning: str
    read: Callable[[Source], Dataset]
    media: tuple[str, ...] = ("images", "text")
    has_path: bool = True


FORMATS = {
    "folders": Format("A folder for each class.", folders.read),
    "table": Format("A table of texts or file names, or a folder of such tables.", table.read),
    "voc": Format("Pictures with PASCAL VOC's lists or annotations.", voc.read, ("images",)),
    "counts": Format("Matrices of word counts.", counts.read, ("counts",)),
    "demo": Format("Photographs that scikit-image ships.", demo.read, ("images",), False),
}
