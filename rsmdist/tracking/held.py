"""One run as MLflow holds it, and the fewest writes that bring it up to date."""

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rsmdist.tracking.runs import FIRST, OUTCOME, Run, Series

if TYPE_CHECKING:
    import mlflow

BATCH = 800  # metrics; with the params and tags, MLflow takes 1,000 entries at once
CURVE_POINTS = 100
SCORES = ("val_", "test_", "refit_", FIRST)  # a metric of another name may be a user's
SETTINGS = ("features.", "model.", "finetune.", "recipe", "seed", "selection")  # and so a param


class Value(NamedTuple):
    key: str
    value: float
    timestamp: int
    step: int


class Held:
    def __init__(self, client: mlflow.MlflowClient, found: mlflow.entities.Run) -> None:
        self.client, self.id, self.status = client, found.info.run_id, found.info.status
        self.start, self.end = found.info.start_time, found.info.end_time
        self.params, self.tags = dict(found.data.params), dict(found.data.tags)
        latest = found.data.to_proto().metrics
        self.latest = {
            own.key: Value(own.key, own.value, own.timestamp, own.step) for own in latest
        }

    @classmethod
    def create(
        cls, client: mlflow.MlflowClient, experiment: str, run: Run, kept: dict[str, str]
    ) -> Self:
        tags = {name: value for name, value in (kept | run.tags).items() if value}
        return cls(client, client.create_run(experiment, _stamp(run.began), tags))

    def contradicts(self, run: Run, settled: bool) -> bool:
        """Whether it holds what is untrue, and what MLflow cannot take back.

        Until the sweep has `settled`, a mean or a refit that is gone may yet return.
        """
        params = {name: value for name, value in self.params.items() if name.startswith(SETTINGS)}
        scored = any(name.startswith(SCORES) for name in self.latest)
        surplus = (name.startswith(SCORES) for name in self.latest.keys() - run.metrics.keys())
        return (
            not params.items() <= run.params.items()
            or any(self.params.get(name, value) != value for name, value in run.params.items())
            or (scored and self.tags.get(OUTCOME, "") != run.tags[OUTCOME])
            or (settled and any(surplus))
        )

    def update(self, run: Run) -> bool:
        """Gives whether anything differed."""
        from mlflow.entities import Metric, Param

        metrics = [new for name, own in run.metrics.items() for new in self._news(name, own)]
        params = [Param(name, v) for name, v in run.params.items() if name not in self.params]
        tags = self._changed(run.tags)
        for at in range(0, max(len(metrics), bool(params or tags)), BATCH):
            batch = [Metric(*own) for own in metrics[at : at + BATCH]]
            rest: Any = () if at else (params, tags)
            self.client.log_batch(self.id, batch, *rest)
        self.latest |= {metric.key: metric for metric in metrics}
        self.params, self.tags = self.params | run.params, self.tags | run.tags
        return self.set_status(run.status, self._end_of(run)) or bool(metrics or params or tags)

    def tag(self, tags: dict[str, str]) -> None:
        if changed := self._changed(tags):
            self.client.log_batch(self.id, tags=changed)
            self.tags |= tags

    def set_status(self, status: str, end: int | None = None) -> bool:
        if status == self.status and end in (None, self.end):
            return False
        # The last sign of life, where the end is not known. MLflow shows no duration for an end of 0.
        last = max([self.start, *(metric.timestamp for metric in self.latest.values())])
        end = 0 if status == "RUNNING" else end or last
        self.client.set_terminated(self.id, status, end)
        self.status, self.end = status, end
        return True

    def _end_of(self, run: Run) -> int | None:
        """So that the duration leaves out any wait: for the trial's other points, or to be resumed."""
        if run.seconds is None:
            return None
        end = self.start + _stamp(run.seconds)
        return max(self.start, min(end, _stamp(run.ended))) if run.ended else end

    def _changed(self, tags: dict[str, str]) -> list[Any]:
        from mlflow.entities import RunTag

        return [RunTag(name, own) for name, own in tags.items() if self.tags.get(name, "") != own]

    def _news(self, name: str, series: Series) -> Iterator[Value]:
        """The steps that MLflow lacks, thinned out, or else a correction of the last."""
        steps, values, held = series.steps, series.values, self.latest.get(name)
        if held and steps and held.step == steps[-1] and held.value != values[-1]:
            yield Value(name, values[-1], max(_stamp(time.time()), held.timestamp + 1), held.step)
        known = sum(step <= held.step for step in steps) if held else 0
        since = max(_stamp(series.since), held.timestamp if held else 0, self.start)
        span, stride = max(0, _stamp(series.until) - since), math.ceil(len(steps) / CURVE_POINTS)
        for i in reversed(range(len(steps) - 1, known - 1, -stride or -1)):
            if math.isfinite(values[i]):
                when = since + span * (i + 1 - known) // (len(steps) - known)
                yield Value(name, values[i], when, steps[i])


def _stamp(seconds: float) -> int:
    return int(1000 * seconds)
