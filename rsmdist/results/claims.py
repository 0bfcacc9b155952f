"""Several work folders can share a store, so each sweep leaves a claim there on what it uses.

A claim's name holds its work folder's place, so a copy stakes its own. A store that lies in the work
folder travels with it, and there the name holds no place.
"""

import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rsmdist.data.locations import is_uri
from rsmdist.errors import InputError
from rsmdist.records import Record
from rsmdist.results.ledger import Ledger, sweep_names
from rsmdist.store.stages import fingerprint
from rsmdist.store.store import KEY, Store


class Claim(NamedTuple):
    owner: str
    needs: frozenset[str] = frozenset()
    complete: bool = False  # until then, its sweep may be writing what it has not claimed
    name: str = ""  # in the store; empty if it was read from a ledger

    @property
    def id(self) -> str:
        return self.name.removeprefix("claims/")[:8]


def real_place(store: Store) -> str:
    """The same for every spelling of a store."""
    return store.location.rstrip("/") if is_uri(store.location) else os.path.realpath(store.root)


def stake_claim(ledger: Ledger, store: Store) -> None:
    record = _identity(ledger) | {"workdir": str(ledger.workdir.resolve())}
    record |= {"needs": sorted(set(ledger.needs())), "complete": ledger.complete}
    if store.meta(name := _names(ledger, store)[0]) != record:
        store.write(name, record)
        for former in claims_of(ledger, store) - {name}:
            store.remove(former)


def claims_of(ledger: Ledger, store: Store) -> set[str]:
    """The names that are this sweep's own, with those from before its folder was moved."""
    identity = _identity(ledger)
    return {
        name
        for name, record in _stored(store).items()
        if name in _names(ledger, store)
        # A move keeps the inode and a copy does not. A snapshot does, but its original stays.
        or (identity.items() <= record.items() and _inode(record["workdir"]) != record["inode"])
    }


def other_claims(store: Store, workdir: Path, ledgers: list[Ledger]) -> list[Claim]:
    """Of all but this work folder's sweeps."""
    own = {name for ledger in ledgers for name in claims_of(ledger, store)}
    claims = {
        name: Claim(_owner(it), frozenset(it.get("needs", ())), it.get("complete", False), name)
        for name, it in _stored(store).items()
        if name not in own
    }
    return list((claims | dict(_neighbours(store, workdir))).values())


def _neighbours(store: Store, workdir: Path) -> Iterator[tuple[str, Claim]]:
    """From the work folder around the store, as releases up to 0.2.0 staked no claim in it."""
    places = () if is_uri(store.location) else (store.root, real_place(store))
    for home in {Path(place).parent.resolve() for place in places} - {workdir.resolve()}:
        for name in sweep_names(home):
            owner = f"the sweep {name} in {home}"
            try:
                ledger = Ledger.load(home, name, outcomes=False)
            except InputError:
                yield owner, Claim(f"{owner}, whose entry is unreadable")
                continue
            if real_place(ledger.store) == real_place(store):
                claim = Claim(owner, frozenset(ledger.needs()), ledger.complete)
                yield _names(ledger, store)[0], claim


def _names(ledger: Ledger, store: Store) -> list[str]:
    """The one to stake comes first."""
    workdir = ledger.workdir.resolve()
    placed = [socket.gethostname(), str(workdir), ledger.name, *filter(None, [ledger.origin])]
    at_home = Path(real_place(store)).parent == workdir
    return [f"claims/{fingerprint(parts)}" for parts in [[ledger.name]] * at_home + [placed]]


def _identity(ledger: Ledger) -> Record:
    place = {"host": socket.gethostname(), "inode": _inode(ledger.workdir)}
    return {"sweep": ledger.name, "origin": ledger.origin} | place


def _inode(workdir: str | Path) -> int | None:
    folder = Path(workdir, "sweeps")
    return folder.stat().st_ino if os.path.isdir(folder) else None


def _stored(store: Store) -> dict[str, Record]:
    """A damaged claim is an empty one."""
    records = store.each(store.meta, store.children("claims", KEY))
    return {name: own or {} for name, own in records.items() if own or not store.is_foreign(name)}


def _owner(record: Record) -> str:
    if "sweep" in record:
        return f"the sweep {record['sweep']} in {record['host']}:{record['workdir']}"
    return "a sweep of an earlier release" if record else "a sweep whose claim is damaged"
