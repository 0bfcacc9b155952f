"""The table of descriptors."""

from typing import Any

from rsmdist.features import dense_sift, own, pca_sift, pretrained, sift
from rsmdist.features.settings import Describer
from rsmdist.plugins import is_plugin
from rsmdist.settings import Choices

DESCRIPTORS: dict[str, type[Describer]] = {
    "sift": sift.Sift,
    "dense-sift": dense_sift.DenseSift,
    "pca-sift": pca_sift.PcaSift,
    "pretrained": pretrained.Pretrained,
}


def describer_for(choices: Choices, kind: str, recipe: str) -> Describer:
    code = choices.find(kind) if is_plugin(kind) else None
    return choices.fill(restore_describer({"kind": kind, "code": code, "root": recipe != "thesis"}))


def restore_describer(values: dict[str, Any]) -> Describer:
    return DESCRIPTORS.get(values["kind"], own.OwnDescriber).restored(values)
