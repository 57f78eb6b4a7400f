import unittest
from dataclasses import replace
from pathlib import Path

from bench import library, reports
from bench.library import Bug
from bench.reports import Frame, Report


def logged(name: str) -> tuple[Report, Bug]:
    """What libFuzzer printed for the library's repro, and the manifest's bug."""
    report = reports.parse((Path(__file__).parent / "logs" / f"{name}.txt").read_text())
    bug = library.load(name).bug
    assert report and bug
    return report, bug


class Matching(unittest.TestCase):
    def test_only_the_first_stack_is_read(self) -> None:
        report, bug = logged("cares_query")
        self.assertTrue(report.is_of(bug))
        self.assertEqual([f.function for f in report.frames].count("ares_create_query"), 1)

    def test_another_kind_is_another_bug(self) -> None:
        report, bug = logged("cares_query")
        self.assertFalse(replace(report, kind="heap-use-after-free").is_of(bug))

    def test_a_fault_in_a_callee_is_another_bug(self) -> None:
        report, bug = logged("cares_query")
        deeper = replace(report, frames=(Frame("helper", "/src/helper.c"), *report.frames))
        self.assertFalse(deeper.is_of(bug))

    def test_an_interceptor_on_top_is_skipped(self) -> None:
        report, bug = logged("cares_query")
        deeper = replace(report, frames=(Frame("memcpy", "(/bin/x+0x10)"), *report.frames))
        self.assertTrue(deeper.is_of(bug))

    def test_a_timeout_may_strike_in_a_callee(self) -> None:
        report, bug = logged("stb_png")
        self.assertIn("stbi__zhuffman_decode", [frame.function for frame in report.frames])
        self.assertTrue(report.is_of(bug))
        self.assertFalse(report.is_of(replace(bug, top_frames=bug.top_frames[::-1])))

    def test_a_clean_log_has_no_report(self) -> None:
        self.assertIsNone(reports.parse("INFO: Seed: 1\nDone 100 runs in 1 second(s)\n"))

    def test_a_finding_matches_without_its_parameters(self) -> None:
        frame = {"function": "a::b(char const*)", "file": "a.cc", "line": 3}
        finding = {"sanitizer": "address", "kind": "SEGV", "frames": [frame]}
        self.assertTrue(reports.of_finding(finding).is_of(Bug("address", "SEGV", ("a::b",))))
