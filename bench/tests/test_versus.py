import itertools
import random
import tempfile
import unittest
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from bench import library
from bench.results import Results
from bench.settings import Checks
from bench.versus import neutral, plot
from bench.versus.bugs import Options, peer_trials
from bench.versus.campaigns import scores
from bench.versus.pilot import rank
from bench.versus.task import Score, Task
from bench.versus.times import Times, a12, mann_whitney_p


class Statistics(unittest.TestCase):
    def test_a_miss_counts_as_the_cap(self) -> None:
        times = Times([1.0, None, 3.0], 60)
        self.assertEqual((str(times), times.listed()), ("3.00 (1 missed)", "1.00, >60, 3.00"))

    def test_a_median_that_rests_on_a_miss_is_a_lower_bound(self) -> None:
        self.assertEqual(str(Times([2.0, None], 60)), ">31 (1 missed)")

    def test_a12_counts_a_tie_as_half(self) -> None:
        self.assertEqual((a12([1, 2], [3, 4]), a12([1, 5], [5, 5]), a12([9], [1])), (1, 0.75, 0))

    def test_p_is_the_share_of_splits_that_are_as_uneven(self) -> None:
        def unevenness(ours: Sequence[float], theirs: Sequence[float]) -> float:
            return round(abs(a12(ours, theirs) - 0.5), 9)

        rng = random.Random(1)
        for _ in range(40):
            pool, size = [float(rng.randrange(6)) for _ in range(8)], rng.randrange(1, 8)
            splits = [
                unevenness(
                    [pool[i] for i in some], [v for i, v in enumerate(pool) if i not in some]
                )
                for some in itertools.combinations(range(len(pool)), size)
            ]
            as_uneven = sum(each >= splits[0] for each in splits) / len(splits)
            self.assertAlmostEqual(mann_whitney_p(pool[:size], pool[size:]), as_uneven)

    def test_a_pilot_ranks_by_the_bug_and_then_by_branches(self) -> None:
        def ranked(seconds: float | None, branches: int) -> tuple[float, int]:
            return rank([Score(seconds, coverage=[{"branches": branches}])], 10)

        ranks = [ranked(2, 5), ranked(9, 900), ranked(None, 900), ranked(None, 800)]
        self.assertEqual(ranks, sorted(set(ranks)))


@dataclass
class Counter:
    """Finds the bug after as many seconds as its seed and its offset come to."""

    name: str
    offset: int
    seeds: list[int] = field(default_factory=list)

    def identity(self, task: Task) -> object:
        return self.offset

    def prepare(self, task: Task) -> None:
        pass

    def corpus(self, folder: Path) -> Path:
        return folder

    def fuzz(self, task: Task, folder: Path, core: int) -> Score:
        self.seeds.append(task.seed)
        return Score(self.offset + task.seed)


class Campaigns(unittest.TestCase):
    def test_each_entrant_gets_its_own_trials_and_none_runs_twice(self) -> None:
        task = Task(library.load("expat"), Checks(), 60)
        peer, own = Counter("peer", 10), Counter("own", 20)
        with tempfile.TemporaryDirectory() as folder:
            results = Results(folder=Path(folder))
            scores([peer, own], task, 1, results)
            every = scores([peer, own], task, [2, 3], results)
        self.assertEqual(
            [[one.seconds for one in each] for each in every], [[11, 12], [21, 22, 23]]
        )
        self.assertEqual((sorted(peer.seeds), sorted(own.seeds)), ([1, 2], [1, 2, 3]))

    def test_after_a_screen_only_the_better_peer_goes_on(self) -> None:
        task = Task(library.load("expat"), Checks(), 60)
        slow, fast = Counter("slow", 30), Counter("fast", 10)
        with tempfile.TemporaryDirectory() as folder:
            results = Results(folder=Path(folder))
            self.assertEqual(peer_trials([slow, fast], task, Options(), results), [10, 10])
            self.assertEqual(peer_trials([slow, fast], task, Options(screen=3), results), [3, 10])
        self.assertEqual((sorted(slow.seeds), sorted(fast.seeds)), ([1, 2, 3], [1, 2, 3]))

    def test_a_sampled_input_outlives_its_deletion(self) -> None:
        with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as store:
            with neutral.sampled(Path(corpus), [60], Path(store)) as gains:
                Path(corpus, "input").write_bytes(b"kept")
            Path(corpus, "input").unlink()
            self.assertEqual([[file.read_bytes() for file in gain] for gain in gains], [[b"kept"]])

    def test_a_plot_puts_the_highest_count_at_the_top_right(self) -> None:
        svg = plot.curves([1, 2], {"a<b": {"x": [1, 2], "y": [2, 4], "z": [4, 8]}})
        lines = ElementTree.fromstring(svg).findall(".//{*}polyline")
        highest = f"{plot.WIDTH / 2:.1f},{plot.HEIGHT / 2:.1f} {plot.WIDTH:.1f},0.0"
        self.assertIn(highest, [line.get("points") for line in lines])
