"""What uses the disk, and what no kept sweep needs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rsmdist.results.claims import Claim, claims_of, other_claims, real_place
from rsmdist.results.ledger import Ledger, forget, holding, sweep_names
from rsmdist.store.inventory import FEATURES, Owned, inventory
from rsmdist.store.store import Store


@dataclass
class Survey:
    store: Store
    foreign: list[str]
    released: list[str]  # the names of the claims that go
    needed: list[Owned] = field(default_factory=list)
    spare: list[Owned] = field(default_factory=list)
    held: dict[Claim, int] = field(default_factory=dict)  # bytes that no sweep here needs

    @property
    def spare_models(self) -> int:
        manifests = (owned.file for owned in self.spare if owned.file.endswith(".json"))
        return sum(file.startswith("model/") and file.count("/") == 1 for file in manifests)


class Cleaning:
    def __init__(self, workdir: Path, dropped: Sequence[str], locks: ExitStack) -> None:
        self.workdir, self.dropped, self._locks = workdir, set(dropped), locks
        self._ledgers: dict[str, Ledger] = {}
        self.surveys = self._survey_all()

    def carry_out(self) -> int:
        """Remove what is still spare, as other sweeps may have run since. Gives the bytes freed."""
        shown = {(seen.store.location, owned) for seen in self.surveys for owned in seen.spare}
        surveys, freed = self._survey_all(), 0
        for name in self.dropped & self._ledgers.keys():
            forget(self.workdir, name)
        for survey in surveys:
            store = survey.store
            for name in survey.released:
                store.remove(name)
            # Manifests last: each is the proof that its arrays are the store's.
            for owned in sorted(survey.spare, key=lambda owned: owned.file.endswith(".json")):
                if (store.location, owned) in shown:
                    with suppress(FileNotFoundError):
                        store.system.rm_file(f"{store.root}/{owned.file}")
                        freed += owned.size
        return freed

    def _survey_all(self) -> list[Survey]:
        for name in set(sweep_names(self.workdir)) - self._ledgers.keys():
            self._locks.enter_context(holding(self.workdir, name))
            self._ledgers[name] = Ledger.load(self.workdir, name, outcomes=False)
        ledgers = list(self._ledgers.values())
        usual = Store(str(self.workdir.absolute() / "store"))
        spellings = [usual, *(ledger.store for ledger in ledgers)]
        claims: dict[str, set[Claim]] = {}
        for store in {store.location: store for store in spellings}.values():
            store.open(create=False)
            others = other_claims(store, self.workdir, ledgers)
            claims.setdefault(real_place(store), set()).update(others)
        ids = {claim.id for found in claims.values() for claim in found if claim.name}
        for unknown in self.dropped - ids - self._ledgers.keys():
            Ledger.load(self.workdir, unknown)  # for its error
        return [self._survey(Store(place), sorted(claims[place])) for place in sorted(claims)]

    def _survey(self, store: Store, claims: list[Claim]) -> Survey:
        kept = [ledger for name, ledger in self._ledgers.items() if name not in self.dropped]
        released = [claim.name for claim in claims if claim.id in self.dropped]
        others = [claim for claim in claims if claim.name not in released]
        for name in self.dropped & self._ledgers.keys():
            released += claims_of(self._ledgers[name], store)
        files, foreign = inventory(store)
        survey = Survey(store, foreign, released)
        needs = {name for ledger in kept for name in ledger.needs()}
        searching = not all(ledger.complete for ledger in kept)  # it may yet need any features
        for owned in files:
            used = owned.stage in needs or (searching and owned.stage and owned.kind in FEATURES)
            holders = [c for c in others if not used and (owned.stage in c.needs or not c.complete)]
            (survey.needed if used or holders else survey.spare).append(owned)
            for claim in holders:
                survey.held[claim] = survey.held.get(claim, 0) + owned.size
        return survey


@contextmanager
def cleaning(workdir: Path, dropped: Sequence[str]) -> Iterator[Cleaning]:
    """`dropped` has sweeps' names and claims' ids. No sweep of this work folder can run meanwhile."""
    with ExitStack() as locks:
        yield Cleaning(workdir, dropped, locks)
