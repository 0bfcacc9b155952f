"""What uses the disk, and what no kept sweep needs.

Several work folders can share a store, so each sweep leaves a claim there on what it uses.
"""

import re
import socket
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rsmdist.data.locations import is_uri
from rsmdist.records import Record
from rsmdist.sweep.ledger import Ledger, forget, holding, sweep_names
from rsmdist.sweep.stages import fingerprint
from rsmdist.sweep.store import Store

FEATURES = (
    "descriptors",
    "projection",
    "samples",
    "codebook",
    "words",
    "distances",
    "tokens",
    "vocabulary",
    "terms",
)
TRAINING = ("labels", "run", "model", "scores", "search")


def _claim_name(ledger: Ledger) -> str:
    return (
        f"claims/{fingerprint([socket.gethostname(), str(ledger.workdir.resolve()), ledger.name])}"
    )


def _claim(ledger: Ledger) -> Record:
    return {"needs": ledger.needs(), "complete": ledger.complete}


def stake_claim(ledger: Ledger) -> None:
    if ledger.store_location:
        ledger.store.write(_claim_name(ledger), _claim(ledger))


@dataclass
class Survey:
    store: Store
    needed: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # bytes, by kind
    spare: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    files: list[str] = field(default_factory=list)  # the spare ones

    @property
    def spare_models(self) -> int:
        return sum(bool(re.search(r"/model/\w+\.json$", path)) for path in self.files)


@dataclass
class Cleaning:
    surveys: list[Survey]
    forgotten: list[Ledger]

    def carry_out(self) -> None:
        for ledger in self.forgotten:
            ledger.store.remove(_claim_name(ledger))
            forget(ledger.workdir, ledger.name)
        for survey in self.surveys:
            for path in sorted(survey.files, key=lambda path: not path.endswith(".json")):
                survey.store.system.rm_file(path)


@contextmanager
def cleaning(workdir: Path, dropped: Sequence[str]) -> Iterator[Cleaning]:
    """No sweep of this work folder can run meanwhile."""
    forgotten = [Ledger.load(workdir, name, outcomes=False) for name in dict.fromkeys(dropped)]
    with ExitStack() as locks:
        for name in {path.stem for path in (workdir / "sweeps").glob("*.lock")} | {
            *sweep_names(workdir)
        }:
            locks.enter_context(holding(workdir, name))
        ledgers = [Ledger.load(workdir, name, outcomes=False) for name in sweep_names(workdir)]
        locations = {ledger.store.location for ledger in ledgers} | {
            str(workdir.absolute() / "store")
        }
        kept = [_claim(ledger) for ledger in ledgers if ledger.name not in dropped]
        own = set(map(_claim_name, ledgers))
        yield Cleaning([_survey(Store(place), kept, own) for place in sorted(locations)], forgotten)


def _survey(store: Store, kept: list[Record], own: set[str]) -> Survey:
    others = [
        store.meta(name) or {"needs": [], "complete": False}
        for name in store.children("claims")
        if name not in own
    ]
    needs = {name for claim in kept + others for name in claim["needs"]}
    busy = not all(
        claim["complete"] for claim in others
    )  # it may be writing what it has not claimed
    searching = not all(
        claim["complete"] for claim in kept
    )  # later suggestions may need any features
    survey = Survey(store)
    root = store.root if is_uri(store.location) else store.system._strip_protocol(store.root)
    for path, info in store.system.find(root, detail=True).items():
        kind, _, rest = path[len(root) + 1 :].partition("/")
        if kind not in FEATURES + TRAINING:
            continue
        used = f"{kind}/{rest.split('/')[0].split('.')[0]}" in needs or (
            searching and kind in FEATURES
        )
        if busy or (used and not path.endswith(".partial")):
            survey.needed[kind] += info["size"]
        else:
            survey.spare[kind] += info["size"]
            survey.files.append(path)
    return survey
