"""A user's scikit-learn classifier, kept without pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rsmdist.errors import InputError
from rsmdist.models.learner import Facts, Shape, Task
from rsmdist.models.rivals import OnWeights
from rsmdist.plugins import Plugin, Trust
from rsmdist.records import Record
from rsmdist.settings import Choices

if TYPE_CHECKING:
    from rsmdist.models.model import Step

PARAMS = "model.params."
LIBRARIES = {"sklearn", "numpy", "scipy", "collections"}  # whose types a trusted part may hold


class OwnClassifier(OnWeights):
    code: Plugin
    params: dict[str, Any]

    @classmethod
    def usual(cls, choices: Choices, facts: Facts, kind: str) -> dict[str, Any]:
        given = {name: v for name, v in choices.chosen.items() if name.startswith(PARAMS)}
        choices.params |= (given := _with_keys(given, str))  # as JSON keeps them
        params = {name.removeprefix(PARAMS): value for name, value in given.items()}
        with (code := choices.find(kind)).running() as make:
            _check_classifier(kind, make(**_with_keys(params, _number)))
        return {"code": code, "params": params}

    def head(self, rows: Any, task: Task) -> list["Step"]:
        """One classifier, or for several labels to a row one for each class."""
        import skops.io
        from sklearn.utils.validation import has_fit_parameter

        def fitted(labels: np.ndarray) -> Any:
            known = task.truth.counting(labels)
            if len(np.unique(labels[known])) < 2:
                return bool(labels[known].any())
            machine = make(**_with_keys(self.params, _number))
            own = _params_of(machine)
            seeds = [n for n, v in own.items() if n.endswith("random_state") and v is None]
            if seeds:
                machine.set_params(**dict.fromkeys(seeds, task.seed % 2**32))
            weights = task.truth.weights_of(known)
            more = {} if weights is None else {"sample_weight": weights}
            if more and not has_fit_parameter(machine, "sample_weight"):
                raise InputError(
                    f"{self.kind} takes no sample_weight, so it needs a balance of 0 and no other weights."
                )
            machine.fit(_as_wanted(machine, rows[known]), labels[known], **more)
            return machine

        several = task.labels.ndim == 2
        with self.code.running() as make:
            machines = [*map(fitted, task.labels.T if several else [task.labels])]
            try:
                data = skops.io.dumps(machines)
                skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
            except Exception as error:  # skops has kinds of its own
                raise InputError(
                    f"{self.kind} holds something that skops cannot store, such as a lambda or a "
                    f"tensor ({error}). Keep only arrays, estimators and named functions in it."
                ) from error
        columns = (
            [] if several else np.unique(task.labels[task.truth.counting(task.labels)]).tolist()
        )
        trust = Trust(folder=self.code.folder, wholly=True)
        return [Machines(self.code, np.frombuffer(data, np.uint8), task.classes, columns, trust)]

    def memory(self, shape: Shape) -> float:
        """Its own needs are unknown."""
        return 16 * sum(shape.widths) * shape.classes


@dataclass
class Machines:
    code: Plugin
    data: np.ndarray  # the bytes of a skops file
    classes: int
    columns: list[int]  # the classes that the one classifier knows; none if each has its own
    trust: Trust

    def apply(self, rows: Any) -> np.ndarray:
        from rsmdist.models.baselines import NEVER

        out = np.full((rows.shape[0], self.classes), -NEVER, np.float32)
        with self.code.running():
            for number, machine in enumerate(self._machines if rows.shape[0] else ()):
                if isinstance(machine, bool):
                    out[:, number] = NEVER if machine else -NEVER
                elif self.columns:
                    out[:, self.columns] = _scores(machine, rows, self.columns)
                else:
                    out[:, number] = np.diff(_scores(machine, rows, [0, 1]))[:, 0]
        if not np.isfinite(out).all():
            raise InputError(f"{self.code} gave scores that are not finite.")
        return out

    @cached_property
    def _machines(self) -> list[Any]:
        import skops.io

        types = skops.io.get_untrusted_types(data=(data := self.data.tobytes()))
        known = LIBRARIES | self.code.packages
        others = [t for t in types if t.split(".")[0] not in known and t not in self.trust.names]
        if others and not self.trust.wholly:
            self.trust.refuse(others)
        return skops.io.loads(data, trusted=types)

    def state(self) -> Record:
        own = {"data": self.data, "classes": self.classes, "columns": self.columns}
        return own | {"code": self.code.stored()}

    @classmethod
    def from_state(cls, state: Record, trust: Trust) -> Self:
        (code,) = trust.admit(state["code"])
        return cls(code, state["data"], state["classes"], state["columns"], trust)


def _with_keys(value: Any, convert: Callable[[Any], Any]) -> Any:
    if not isinstance(value, dict):
        return value
    return {convert(key): _with_keys(inner, convert) for key, inner in value.items()}


def _number(key: str) -> str | int:
    """Such as the class numbers in `class_weight`."""
    return int(key) if key.isdecimal() else key


def _params_of(machine: Any) -> dict[str, Any]:
    return machine.get_params() if hasattr(machine, "get_params") else {}


def _check_classifier(name: str, machine: Any) -> None:
    from sklearn.utils import get_tags

    role = get_tags(machine).estimator_type if hasattr(machine, "__sklearn_tags__") else None
    if role not in (None, "classifier") or not all(hasattr(machine, n) for n in ("fit", "predict")):
        raise InputError(f"{name} must be a classifier, with the methods fit and predict.")
    if any(n.endswith("function_shape") and v == "ovo" for n, v in _params_of(machine).items()):
        raise InputError(
            f"{name} must give a score for each class. Use decision_function_shape: ovr."
        )


def _as_wanted(machine: Any, rows: Any) -> Any:
    """Sparse only for a classifier whose tags ask for it, and with the indices that all take."""
    import scipy.sparse as sp
    from sklearn.utils import get_tags

    if not (hasattr(machine, "__sklearn_tags__") and get_tags(machine).input_tags.sparse):
        return rows.toarray()
    arrays = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sp.csr_array(arrays, rows.shape)


def _scores(machine: Any, rows: Any, classes: list[int]) -> np.ndarray:
    """A column for each of its classes."""
    rows = _as_wanted(machine, rows)
    if hasattr(machine, "decision_function"):
        found = np.asarray(machine.decision_function(rows))
        return np.outer(found, [-0.5, 0.5]) if found.ndim == 1 else found
    if hasattr(machine, "predict_proba"):
        return np.log(np.asarray(machine.predict_proba(rows)) + 1e-12)
    return 1.0 * (np.asarray(machine.predict(rows))[:, None] == classes)
