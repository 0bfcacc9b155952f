"""Random and TPE suggestions, from Optuna."""

from typing import Any

import optuna
from optuna import distributions
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from rsmdist.plan.grid import EVERY, STARTUP, Space
from rsmdist.seeds import stream
from rsmdist.spec.axes import Range

Suggestion = dict[str, Any]  # "block", and for each "BLOCK/setting" a number or a list's index


class Suggester:
    def __init__(self, spaces: list[Space], method: str, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.method, self.seed, self.study = method, seed, optuna.create_study(direction="maximize")
        blocks = CategoricalDistribution(range(len(spaces)))
        self.distributions: dict[str, BaseDistribution] = {"block": blocks}
        for block, space in enumerate(spaces):
            axes = ((name, axis) for name, axis in space.items() if name not in EVERY)
            self.distributions |= {f"{block}/{name}": _distribution(axis) for name, axis in axes}

    def suggest(self, attempt: str, explore: bool) -> Suggestion:
        seed = stream(self.seed, attempt) % 2**32
        tpe = self.method == "tpe" and not explore
        guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP)
        self.study.sampler = guided if tpe else optuna.samplers.RandomSampler(seed)
        trial = self.study.ask({"block": self.distributions["block"]})
        for name, kind in self.distributions.items():
            if not name.startswith(f"{trial.params['block']}/"):
                continue
            if isinstance(kind, distributions.IntDistribution):
                trial.suggest_int(name, kind.low, kind.high, log=kind.log)
            elif isinstance(kind, FloatDistribution):
                trial.suggest_float(name, kind.low, kind.high, log=kind.log)
            elif isinstance(kind, CategoricalDistribution):
                trial.suggest_categorical(name, kind.choices)
        self.study.tell(trial, state=optuna.trial.TrialState.FAIL)  # `learn` gives its score later
        drawn = trial.params.items()
        return {name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in drawn}

    def learn(self, suggestion: Suggestion, merit: float) -> None:
        distributions = {name: self.distributions[name] for name in suggestion}
        values = dict(suggestion)
        for name, kind in distributions.items():
            if isinstance(kind, FloatDistribution):  # rounding may have crossed an end
                values[name] = min(max(values[name], kind.low), kind.high)
        trial = optuna.trial.create_trial(params=values, distributions=distributions, value=merit)
        self.study.add_trial(trial)


def _distribution(axis: list | Range) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution(range(len(axis)))
    if isinstance(axis.low, int):
        return distributions.IntDistribution(axis.low, int(axis.high), log=axis.log)
    return FloatDistribution(axis.low, axis.high, log=axis.log)
