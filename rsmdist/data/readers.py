"""The data formats, by name."""

from rsmdist.data import counts, demo, folders, table, voc

READERS = {
    "voc": voc.read,
    "folders": folders.read,
    "table": table.read,
    "counts": counts.read,
    "demo": demo.read,
}
