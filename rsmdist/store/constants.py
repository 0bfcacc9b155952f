"""The constants that decide each kind of stage, as part of its key.

They are read from the source, as importing their modules would load PyTorch, OpenCV and Numba.
"""

import ast
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from rsmdist.features.descriptors import DESCRIPTORS


def _file_of(describer: type) -> str:
    return f"{describer.__module__.removeprefix('rsmdist.').replace('.', '/')}.py:*"


# By a stage's kind, or by the `kind` or `objective` in its settings. A stage inherits its inputs'.
DECIDING = {
    "tokens": ("features/text.py:*",),
    **{name: (_file_of(describer),) for name, describer in DESCRIPTORS.items()},
    "sentences": ("features/sentences.py:*", "features/text.py:_HEADER", "features/text.py:_QUOTE"),
    "embedding": ("models/settings.py:NORM_BESIDE", "models/settings.py:EMBEDDED_STRIDE"),
    "samples": ("features/sampling.py:*",),
    "codebook": ("features/kmeans.py:*",),
    "distances": (
        "features/visual.py:*",
        "features/settings.py:DISTANCE_*",
        "features/settings.py:SHAPE",
    ),
    "run": (
        "features/scaling.py:_DAMPING",
        "kernels/random.py:MAX_POISSON_RATE",
        "models/contrastive.py:*",
        "models/encoding.py:*",
        "models/unit_names.py:DEFAULT_LEVELS",
        "models/unit_names.py:WITH_LENGTH",
        "models/optimizer.py:*",
        "models/settings.py:MOST_DISPERSION",
        "models/settings.py:SAFE_LENGTH",
    ),
    "model": (
        "features/scaling.py:MOST_BOOST",
        "metrics/calibration.py:*",
        "models/baselines.py:NEVER",
        "models/blending.py:*",
        "models/finetuning.py:*",
        "models/networks.py:SPARSE",
        "models/networks.py:MANY_ROWS",
    ),
    "perplexity": ("models/likelihood.py:*", "models/topics.py:*"),
    **dict.fromkeys(("npmi", "topic_quality"), ("models/topics.py:*",)),
    "retrieval_map": ("metrics/retrieval.py:CUTOFFS", "metrics/retrieval.py:RECALLS"),
}


@cache
def constants_in(file: str) -> dict[str, str]:
    """Each upper-case name's assignment, without comments or layout."""
    return {
        name.id: ast.unparse(node.value)
        for node in ast.parse((Path(__file__).parents[1] / file).read_bytes()).body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store) and name.id.isupper()
    }


@cache
def constants_for(*topics: str | None) -> tuple[str, ...]:
    """As `NAME = value`, in an order that moving one does not change."""
    found = (
        f"{name} = {value}"
        for topic, places in DECIDING.items()
        if topic in topics
        for file, _, pattern in (place.partition(":") for place in places)
        for name, value in constants_in(file).items()
        if fnmatchcase(name, pattern)
    )
    return tuple(sorted(found))
