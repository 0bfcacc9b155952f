"""Replicated Softmax networks: estimators and distributed sweeps.

Names load on first use, so that importing the package costs nothing.
"""

import os
from importlib import import_module
from typing import Any

__version__ = "0.5.0"

if os.path.expanduser("~") == "~":  # a container's nameless user, for whom Ray and MLflow fail
    os.environ["HOME"] = os.devnull

_HOMES = {
    "driver": ("run",),
    "errors": ("InputError", "WorkError"),
    "estimators.harmoniums": (
        "RSM", "DualRSM", "RBM", "GaussianRSM", "ConstrainedPoisson", "RateAdaptingPoisson",
        "UPLSI", "Harmonium",
    ),
    "estimators.networks": ("RSMClassifier", "Autoencoder", "Classifier", "Encoder", "TopicModel"),
    "estimators.words": ("Codebook", "VisualWords", "TextWords"),
    "estimators.index": ("Index",),
    "estimators.saved": ("load_model",),
    "features.weibull": ("fit_weibull",),
    "metrics.classification": ("mean_average_precision",),
    "metrics.embedding": ("embed",),
    "plan.rebuilding": ("estimator_for", "data_for"),
    "metrics.retrieval": ("retrieve",),
}  # fmt: skip
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module 'rsmdist' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
