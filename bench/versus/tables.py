"""The tables of a comparison."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from bench.table import Table
from bench.versus import figures, plot
from bench.versus.figures import Estimate, Ratio, Side


@dataclass(frozen=True)
class Row:
    name: str
    set_aside: bool
    #: None of them is empty.
    sides: Sequence[Side]


@dataclass(frozen=True)
class Comparison:
    fuzzers: Sequence[str]
    rows: Sequence[Row]
    seconds: int
    #: The first fuzzer is measured against the others.
    with_ratios: bool = True

    def tables(self) -> Iterator[Table]:
        yield self._table(
            f"Inputs per CPU second, and their mean length, in {self.seconds} s",
            self.rows,
            _rate,
            {"Over the fastest other": figures.faster},
        )
        yield self._table(
            f"Branches after {self.seconds} s",
            [row for row in self.rows if figures.branches(row.sides[0])],
            lambda side: f"{figures.branches(side):,.0f}",
            {
                "Over the best other": figures.more_branches,
                "Its final coverage sooner by": figures.coverage_sooner,
            },
        )
        yield self._table(
            f"Memory errors in a trial of {self.seconds} s and in all, and how much sooner",
            [row for row in self.rows if figures.causes(row.sides)],
            _errors,
            {
                "All errors": figures.errors_sooner(lambda *_: True),
                "1 s or more for either": figures.errors_sooner(lambda *both: max(both) >= 1),
                "10 s or more for either": figures.errors_sooner(lambda *both: max(both) >= 10),
                "10 s or more for the other": figures.errors_sooner(lambda _, other: other >= 10),
            },
        )
        if rows := [row for row in self.rows if _met_known_bug(row)]:
            yield self.known_bugs(rows)

    def known_bugs(self, rows: Sequence[Row]) -> Table:
        return self._table(
            f"Seconds to the known bug, in at most {self.seconds}",
            rows,
            lambda side: _times([score.known_bug for score in side], self.seconds),
            {"Sooner by": figures.known_bug_sooner},
        )

    def each_error(self) -> Table:
        out = Table("Seconds to each memory error", ["Library", "Cause", *self.fuzzers])
        for row in self.rows:
            for cause in figures.causes(row.sides):
                times = ([score.found.get(cause) for score in side] for side in row.sides)
                out.add(row.name, cause, *(_times(each, self.seconds) for each in times))
        return out

    def curves(self) -> str:
        times = [self.seconds * step / 60 for step in range(61)]
        panels = {
            row.name: {
                name: [fmean(score.branches(at_s) for score in side) for at_s in times]
                for name, side in zip(self.fuzzers, row.sides, strict=True)
            }
            for row in self.rows
        }
        return plot.curves(times, panels)

    def _table(
        self,
        title: str,
        rows: Sequence[Row],
        cell: Callable[[Side], str],
        ratios: Mapping[str, Ratio],
    ) -> Table:
        ratios = ratios if self.with_ratios else {}
        out = Table(title, ["Library", "Trials", *self.fuzzers, *ratios])
        each = {row.name: [figures.estimate(f, row.sides) for f in ratios.values()] for row in rows}

        def add_mean(name: str, of: Sequence[Row]) -> None:
            if ratios and of:
                columns = zip(*(each[row.name] for row in of), strict=True)
                means = (figures.mean(list(filter(None, column))) for column in columns)
                out.add(f"**{name}**", "", *[""] * len(self.fuzzers), *_cells(means))

        groups = [[row for row in rows if row.set_aside == wanted] for wanted in (True, False)]
        for name, group in zip(("Set aside", "Not set aside"), groups, strict=True):
            for row in group:
                trials = ", ".join(str(len(side)) for side in row.sides)
                out.add(row.name, trials, *map(cell, row.sides), *_cells(each[row.name]))
            add_mean(name, group)
        if all(groups):
            add_mean("All", rows)
        if len(ratios) == 1 and len(rows) > 2:
            best = max(rows, key=lambda row: first.value if (first := each[row.name][0]) else 0)
            add_mean(f"All but {best.name}", [row for row in rows if row is not best])
        return out


def _cells(estimates: Iterable[Estimate | None]) -> list[str]:
    return [str(each or "n/a") for each in estimates]


def _rate(side: Side) -> str:
    length = sum(each.record.input_bytes for each in side) / sum(
        each.record.inputs for each in side
    )
    return f"{figures.rate(side):,.0f} of {length:,.0f} B"


def _errors(side: Side) -> str:
    return f"{fmean(len(score.found) for score in side):.1f}, {len(figures.causes([side]))}"


def _met_known_bug(row: Row) -> bool:
    return any(score.known_bug is not None for side in row.sides for score in side)


def _times(times: Sequence[float | None], seconds: int) -> str:
    missed = times.count(None)
    mean = f"{figures.typical(times, seconds):.3g}"
    return f">{mean} ({missed} missed)" if missed else mean
