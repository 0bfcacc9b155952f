"""`search.budget`: what to try first, and when to stop."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

GRACE, LONGEST_GRACE = 0.25, 60.0  # for work that is under way: of the budget, and in seconds
SLOWER = 1.25  # is a refit than its point, for its further rows
CLOSING = 10.0  # seconds to start the refit's worker, and to log its model


@dataclass
class Budget:
    seconds: float
    start: float
    refit: float = math.inf  # the seconds that refitting the best point so far should take

    @property
    def left(self) -> float:
        """Seconds in which new work may start."""
        return min(self.start + self.seconds - time.monotonic(), self._until_cut)

    @property
    def spent(self) -> bool:
        """Never before there is a winner."""
        return self.refit < math.inf and self.left <= 0

    @property
    def overdrawn(self) -> bool:
        """Whether running work has to end too."""
        return self._until_cut <= 0

    @property
    def _until_cut(self) -> float:
        end = self.start + self.seconds + min(GRACE * self.seconds, LONGEST_GRACE)
        closing = SLOWER * self.refit + min(CLOSING, GRACE * self.seconds) if self.refit else 0
        return end - closing - time.monotonic() if self.refit < math.inf else math.inf


def cheap_and_varied[T](
    trials: Sequence[T], cost: Callable[[T], float], params: Callable[[T], dict[str, Any]]
) -> list[T]:
    """The n-th cheapest trial with a value counts n² times its cost, by the rarest of its values.

    Trials that differ only in their seed stay together, as they are ranked together.
    """
    groups = defaultdict[tuple[str, ...], list[T]](list)
    for trial in sorted(trials, key=cost):
        groups[tuple(repr(pair) for pair in params(trial).items() if pair[0] != "seed")].append(
            trial
        )
    seen, weighed = Counter[str](), {}
    for values, own in groups.items():
        seen.update(values)
        weighed[values] = cost(own[0]) * min(seen[value] for value in values) ** 2
    return [trial for values in sorted(groups, key=weighed.__getitem__) for trial in groups[values]]
