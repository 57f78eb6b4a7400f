"""The figures that are derived from trials."""

import unittest
from xml.etree import ElementTree

from bench.versus import figures, judge, plot
from bench.versus.figures import Estimate, Side
from bench.versus.judge import Error
from bench.versus.tables import Comparison, Row
from bench.versus.trial import Record

ALL = figures.errors_sooner(lambda *_: True)


def finding(**times: float) -> Record:
    """A trial that met an error in each of these functions."""
    return Record(1, 1, 1, [], [Error(at_s, "SEGV", name, name) for name, at_s in times.items()])


def sides(*each: list[Record]) -> list[Side]:
    return figures.scores(each, 60)


def value(ratio: figures.Ratio, *each: list[Record]) -> float | None:
    estimate = figures.estimate(ratio, sides(*each))
    return round(estimate.value, 6) if estimate else None


class Errors(unittest.TestCase):
    def test_a_miss_counts_as_the_length_on_either_side(self) -> None:
        self.assertEqual(value(ALL, [finding(a=6)], [finding()]), 10)
        self.assertEqual(value(ALL, [finding()], [finding(a=6)]), 0.1)
        self.assertIsNone(value(ALL, [finding()], [finding()]))

    def test_the_best_rival_is_taken_and_every_rivals_errors_count(self) -> None:
        ours, good, poor = finding(a=1), finding(a=4), finding(b=30)
        self.assertEqual(value(ALL, [ours], [poor], [good]), 2)

    def test_errors_are_chosen_by_their_times(self) -> None:
        hard = figures.errors_sooner(lambda _, other: other >= 10)
        self.assertEqual(value(hard, [finding(a=1, b=5)], [finding(a=9, b=20)]), 4)

    def test_a_wild_access_that_hits_many_objects_is_one_cause(self) -> None:
        hits = [
            Error(at_s, "SEGV", "f", "a.c:1", victim) for at_s, victim in enumerate(["", *"xyy"])
        ]
        self.assertEqual(judge.causes([hits[:2], hits[2:]]), [{"a.c, on y": 0}, {"a.c, on y": 2}])


class Coverage(unittest.TestCase):
    def test_sooner_is_below_1_for_the_side_that_never_gets_there(self) -> None:
        ahead = [Record(1, 1, 1, [(0, 10), (3, 100), (50, 200)])]
        behind = [Record(1, 1, 1, [(0, 10), (40, 100)])]
        self.assertEqual(value(figures.coverage_sooner, ahead, behind), 20)
        self.assertEqual(value(figures.coverage_sooner, behind, ahead), 0.05)
        self.assertEqual(value(figures.more_branches, ahead, behind), 2)

    def test_a_plot_puts_the_highest_count_at_the_top_right(self) -> None:
        svg = plot.curves([1, 2], {"a<b": {"x": [1, 2], "y": [2, 4], "z": [4, 8]}})
        lines = ElementTree.fromstring(svg).findall(".//{*}polyline")
        highest = f"{plot.WIDTH / 2:.1f},{plot.HEIGHT / 2:.1f} {plot.WIDTH:.1f},0.0"
        self.assertIn(highest, [line.get("points") for line in lines])


class Means(unittest.TestCase):
    def test_seeds_are_resampled_in_pairs(self) -> None:
        ours, theirs = ([finding(a=factor * at_s) for at_s in (1, 5, 20)] for factor in (1, 2))
        self.assertEqual(str(figures.estimate(ALL, sides(ours, theirs))), "2.00x (2.00 to 2.00)")
        self.assertEqual(str(figures.estimate(ALL, sides(ours[:2], theirs[:2]))), "2.00x")

    def test_the_interval_follows_the_spread_of_the_libraries(self) -> None:
        libraries = [Estimate(ratio, [ratio], firm=False) for ratio in (1, 4)]
        self.assertEqual(str(figures.mean(libraries)), "2.00x (1.00 to 4.00)")

    def test_libraries_weigh_the_same_and_those_set_aside_have_their_own_mean(self) -> None:
        many = sides([finding(a=1, b=1, c=1)], [finding(a=16, b=16, c=16)])
        one = sides([finding(a=1)], [finding(a=1)])
        comparison = Comparison(["x", "y"], [Row("many", False, many), Row("one", True, one)], 60)
        errors = next(table for table in comparison.tables() if "errors" in table.title)
        means = {row[0]: row[4].split()[0] for row in errors.rows if row[0].startswith("**")}
        expected = {"**Set aside**": "1.00x", "**Not set aside**": "16.00x", "**All**": "4.00x"}
        self.assertEqual(means, expected)
