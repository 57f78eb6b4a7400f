"""Time to each manifest's bug, against each peer's best set-up."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.library import Bug, Library
from bench.process import BenchError
from bench.results import Results
from bench.table import Table, mean_ratio
from bench.versus.campaigns import scores
from bench.versus.own import Asiago
from bench.versus.pilot import Pilot
from bench.versus.task import Entrant, Task
from bench.versus.times import Times, a12, mann_whitney_p

#: A bug tells fuzzers apart if the best peer's median is at least this.
HARD_S = 10


@dataclass(frozen=True)
class Options:
    cap_s: int = 120
    trials: int = 10
    pilot: Pilot = field(default_factory=Pilot)
    #: The peers' misses take most of the benchmark's time. None is as many as `trials`.
    peer_trials: int | None = None
    #: After so many trials only the better peer goes on. With None, both do.
    screen: int | None = None


@dataclass(frozen=True)
class Row:
    library: Library
    #: By the set-up's name.
    peers: dict[str, Times]
    own: Times

    @property
    def best(self) -> Times:
        return min(self.peers.values(), key=_lateness)

    @property
    def is_hard(self) -> bool:
        return self.best.median >= HARD_S

    def cells(self) -> list[str]:
        peers = [": ".join([*name.split(", ", 1)[1:], str(t)]) for name, t in self.peers.items()]
        return [self.library.name, *peers, str(self.own)]

    def test(self) -> list[str]:
        pair = self.own.values, self.best.values
        p = mann_whitney_p(*pair)
        return ["<0.001" if p < 0.001 else f"{p:.3f}", f"{a12(*pair):.2f}"]


def _lateness(times: Times) -> tuple[float, float, int]:
    """The least is best. Of two that are level, the one with more trials is the surer."""
    return times.median, statistics.fmean(times.values), -len(times.trials)


def tables(libraries: list[Library], options: Options, results: Results) -> Iterator[Table]:
    fuzzers = ["Library", "libFuzzer", "AFL++", "asiago"]
    hard = Table("Seconds to the hard bugs", [*fuzzers, "Best peer over asiago", "p", "A12"])
    quick = Table("Seconds to the quick bugs", [*fuzzers, "asiago less best peer", "p", "A12"])
    ratios = []
    for library in libraries:
        if library.bug is None:
            continue
        try:
            row = _row(library, library.bug, options, results)
        except BenchError as error:
            (quick if library.bug.quick else hard).fail(library.name, error)
            continue
        if row.is_hard:
            ratios.append(row.best.median / row.own.median)
            hard.add(*row.cells(), f"{ratios[-1]:.2f}x", *row.test())
        else:
            quick.add(*row.cells(), f"{row.own.median - row.best.median:+.2f}", *row.test())
    if ratios:
        hard.add("Geometric mean", "", "", "", mean_ratio(ratios))
    for table in filter(lambda table: table.rows, (hard, quick)):
        peers = f", the peers' of {options.peer_trials}" if options.peer_trials else ""
        peers += f", the worse peer's of {options.screen}" if options.screen else ""
        table.notes.insert(
            0, f"Medians of {options.trials} trials{peers}. A miss counts as the cap."
        )
        yield table


def _row(library: Library, bug: Bug, options: Options, results: Results) -> Row:
    """A bug that is thought quick first gets a short cap, which leaves a quick median as it is."""
    caps = [min(2 * HARD_S, options.cap_s)] * bug.quick + [options.cap_s]
    peers = options.pilot.choose(Task.hunt(library, bug, options.cap_s), results)
    for cap_s in caps:
        task = Task.hunt(library, bug, cap_s)
        trials = [*peer_trials(peers, task, options, results), options.trials]
        every = scores([*peers, Asiago()], task, trials, results)
        *theirs, own = (Times.of(each, cap_s) for each in every)
        row = Row(library, {peer.name: t for peer, t in zip(peers, theirs, strict=True)}, own)
        if not row.is_hard and own.median < HARD_S:
            break
    return row


def peer_trials(peers: list[Entrant], task: Task, options: Options, results: Results) -> list[int]:
    """How many trials each peer gets. Those of a screen count, as the first."""
    most = options.peer_trials or options.trials
    if options.screen is None or options.screen >= most:
        return [most] * len(peers)
    screened = scores(peers, task, options.screen, results)
    ranks = [_lateness(Times.of(each, task.seconds)) for each in screened]
    better = ranks.index(min(ranks))
    return [most if index == better else options.screen for index in range(len(peers))]
