"""The best point so far, in a few words."""

import statistics

from rsmdist.plan.schedule import Schedule
from rsmdist.results.leaderboard import show_score
from rsmdist.results.naming import label, varying
from rsmdist.results.rows import Row


class Standing:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.text = schedule, ""
        self.leader: list[Row] = []

    def __call__(self) -> str:
        if (schedule := self.schedule).leader is not self.leader and schedule.leader:
            self.leader, goal = schedule.leader, schedule.plan.corpus.goal
            scores = [row.metrics[schedule.metric] for row in self.leader]
            score = show_score(statistics.fmean(scores), goal)
            score += f" ± {show_score(statistics.stdev(scores), goal)}" if len(scores) > 1 else ""
            names = [name for name in varying(list(schedule.rows.values())) if name != "seed"]
            self.text = f"best so far {score} ({label(self.leader[0], names)})"
        return self.text
