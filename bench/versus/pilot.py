"""Chooses each peer's set-up for a library, in short campaigns with seeds of their own."""

from dataclasses import dataclass, replace

from bench.results import Results
from bench.versus.campaigns import scores
from bench.versus.peers import SET_UPS, AflPlusPlus, LibFuzzer
from bench.versus.task import Entrant, Score, Task

FIRST_SEED = 101


@dataclass(frozen=True)
class Pilot:
    #: With 0 there is no pilot, and each peer runs as most people run it.
    seconds: int = 10
    trials: int = 2

    def choose(self, task: Task, results: Results) -> list[Entrant]:
        """libFuzzer's best set-up and AFL++'s."""
        if not self.seconds:
            return [LibFuzzer(), AflPlusPlus(cmplog=True)]
        short = replace(task, seconds=self.seconds, seed=FIRST_SEED, samples=(self.seconds,))
        chosen = []
        for set_ups in SET_UPS.values():
            ranks = [
                rank(each, self.seconds) for each in scores(set_ups, short, self.trials, results)
            ]
            chosen.append(set_ups[ranks.index(min(ranks))])
        return chosen


def rank(trials: list[Score], cap_s: int) -> tuple[float, int]:
    """The least is best: the time to the bug, and where none finds it, the most branches."""
    seconds = sum(cap_s if each.seconds is None else each.seconds for each in trials)
    return seconds, -sum(each.coverage[-1]["branches"] for each in trials)
