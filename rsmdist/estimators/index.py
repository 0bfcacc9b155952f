"""Search by similarity of codes. The index is one file in the exported model's folder."""

import json
import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
import scipy.sparse as sp

from rsmdist.data.inputs import Inputs
from rsmdist.data.locations import write_atomically
from rsmdist.data.origins import Origins
from rsmdist.errors import InputError, some
from rsmdist.estimators.saved import SavedModel
from rsmdist.metrics.retrieval import similarities

FORMAT = 1
FILE = "index.safetensors"


@dataclass
class Index:
    """Real codes are compared by cosine. Binary ones are packed bits, compared by Hamming distance."""

    model: SavedModel
    binary: bool = False
    names: Sequence[str] = ()
    codes: Any = None
    previews: dict[str, str] = field(default_factory=dict)  # by name, to show beside it
    origins: Origins = field(default_factory=Origins)  # of what `rsmdist index` added

    def add(self, names: Sequence[str], inputs: Any, captions: Sequence[str] | None = None) -> Self:
        """An entry replaces an earlier one of the same name."""
        codes = self._codes(inputs, captions)
        if codes.shape[0] != len(names):
            raise InputError(f"There are {len(names)} names for {codes.shape[0]} inputs.")
        if self.names:
            codes = (sp.vstack if sp.issparse(codes) else np.vstack)([self.codes, codes])
        latest = {name: row for row, name in enumerate([*self.names, *names])}
        self.names, self.codes = list(latest), codes[list(latest.values())]
        return self

    def update(self, inputs: Inputs) -> list[str]:
        """These paths as they are now. Gives the names of the entries that were dropped as gone."""
        stale = self.origins.update(inputs)
        self.add(inputs.names, inputs.contents, inputs.captions or None)
        rows = [row for row, name in enumerate(self.names) if name not in stale]
        self.names, self.codes = [self.names[row] for row in rows], self.codes[rows]
        previews = self.previews | dict(zip(inputs.names, inputs.previews(), strict=True))
        self.previews = {name: text for name, text in previews.items() if name not in stale}
        return sorted(stale)

    def search(self, query: Any, count: int = 10) -> list[tuple[str, float]]:
        """The nearest entries' names, each with its cosine, or its share of equal bits.

        Files that were deleted after `rsmdist index` are left out.
        """
        if not self.names:
            return []
        code = self._codes(query, None)[:1]
        if self.binary:
            bits = len(self._middle)
            scores = 1 - np.bitwise_count(self.codes ^ code).sum(1) / bits
        else:
            scores = next(similarities(code, self.codes))
        if changed := self.origins.changed():
            warnings.warn(f"{some(changed)} changed after indexing. Index it again.", stacklevel=2)
        hits = ((self.names[i], float(scores[i])) for i in np.argsort(-scores, kind="stable"))
        gone = self.origins.checker()
        return list(islice((hit for hit in hits if not gone(hit[0])), count))

    def save(self, folder: str | os.PathLike) -> None:
        arrays = {"codes": self.codes}
        if sp.issparse(self.codes):
            arrays = {name: getattr(self.codes, name) for name in ("data", "indices", "indptr")}
        about = {"format": FORMAT, "model": self.model.checksum, "binary": self.binary}
        about |= {"names": self.names, "previews": self.previews, "shape": self.codes.shape}
        about["origins"] = vars(self.origins)
        arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        write_atomically(Path(folder).expanduser() / FILE, safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, folder: str | os.PathLike, trust: Collection[str] = ()) -> Self:
        model, path = SavedModel.load(folder, trust=trust), Path(folder).expanduser() / FILE
        if not path.exists():
            raise InputError(
                f"{folder} has no index yet. `rsmdist index {folder} FILES...` makes one."
            )
        try:
            arrays = safetensors.numpy.load(path.read_bytes())
            about = json.loads(arrays["about"].tobytes())
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{path} is damaged. Index the files again with --replace.") from error
        if about["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer rsmdist. Upgrade to use it.")
        if about["model"] != model.checksum:
            raise InputError(
                f"{path} belongs to another model. Index the files again with --replace."
            )
        if "codes" not in arrays:
            parts = arrays["data"], arrays["indices"], arrays["indptr"]
            arrays["codes"] = sp.csr_array(parts, tuple(about["shape"]))
        previews = about["previews"]
        origins = Origins(**about["origins"]) if "origins" in about else Origins.of_names(previews)
        return cls(model, about["binary"], about["names"], arrays["codes"], previews, origins)

    @property
    def _embeds(self) -> bool:
        """A model that was chosen for how its codes search keeps to those."""
        return "embedding.middle" in self.model.record and not self.model.record["ranked_by_codes"]

    @property
    def _middle(self) -> Any:
        return self.model.record.get("embedding.middle" if self._embeds else "middle")

    def _codes(self, inputs: Any, captions: Sequence[str] | None) -> Any:
        if (middle := self._middle) is None and self.binary:
            raise InputError(
                "Binary codes need a model with hidden units. Export one with --run ID."
            )
        codes = (self.model.embed if self._embeds else self.model.transform)(inputs, captions)
        if middle is None:
            return codes
        if self._embeds:  # an empty text resembles nothing
            codes[~codes.any(1)] = middle
        return np.packbits(codes > middle, 1) if self.binary else codes - middle
