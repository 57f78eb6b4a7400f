"""What a trial measures, on a real program."""

import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

from bench import library
from bench.library import Bug
from bench.process import BenchError, Process, run
from bench.results import Raw, Results
from bench.settings import Checks
from bench.toolchain import CLANG, NEUTRAL, driver, reaper, stock
from bench.versus import judge, neutral, schedule
from bench.versus.clock import Clock
from bench.versus.fuzzers import Hint, LibFuzzer
from bench.versus.judge import Suspect
from bench.versus.trial import Record, Trial

SOURCE = Path(__file__).with_name("faults.c")


class InAFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def inputs(self, *contents: str) -> list[tuple[float, Path]]:
        """One a second."""
        for content in contents:
            (self.folder / content).write_text(content)
        return [(at_s, self.folder / content) for at_s, content in enumerate(contents)]


class Measuring(InAFolder):
    def test_the_plain_build_judges_and_one_cause_counts_once(self) -> None:
        plain = self.folder / "plain"
        run([CLANG, *stock("address").flags, "-fsanitize=fuzzer", SOURCE, "-o", plain])
        suspects = [Suspect(*each) for each in self.inputs("fine", "b", "a", "s", "i", "n", "x")]
        errors = judge.errors(plain, Checks(), None, suspects, None)
        expected = {
            "faults.c, on faults.c:8": 1,
            "faults.c, on local faults.c:7": 3,
            "faults.c, on the input": 4,
            "LLVMFuzzerTestOneInput": 5,
        }
        self.assertEqual((len(errors), judge.causes([errors])), (5, [expected]))

        bug = Bug("address", "abort", ("LLVMFuzzerTestOneInput",))
        (known,) = judge.errors(plain, Checks(), bug, suspects[-1:], None)
        self.assertEqual((known.at_s, known.known), (6, True))

        alike = [Suspect(each.at_s, each.file, Hint("SEGV", "same")) for each in suspects]
        self.assertEqual(
            [each.at_s for each in judge.errors(plain, Checks(), None, alike, None)], [1]
        )

    def test_each_branch_is_timed_by_its_first_input_and_a_crash_loses_no_later_one(self) -> None:
        unit, program = self.folder / "unit.o", self.folder / "neutral"
        run([CLANG, *NEUTRAL.flags, *NEUTRAL.harness_flags, "-c", SOURCE, "-o", unit])
        run([CLANG, unit, driver("cover"), "-o", program])
        inputs = self.inputs("0", "1", "x", "00", "a")
        self.assertEqual(neutral.curve(program, inputs[::-1]), [(0, 2), (3, 3), (4, 4)])

    def test_the_clock_counts_the_work_of_ended_children_and_no_sleep(self) -> None:
        work = "python3 -c 'import time\nwhile time.process_time() < 0.3: pass'"
        done = self.folder / "done"
        with Process([reaper(), "sh", "-c", f"sleep 0.5; {work}; touch {done}; sleep 60"]) as each:
            clock = Clock(each.pid)
            while not done.exists():
                time.sleep(0.05)
            self.assertAlmostEqual(clock.read(), 0.35, delta=0.15)
            self.assertEqual((clock.at(0), clock.at(time.time())), (0, clock.at(time.time() + 9)))

    def test_libfuzzers_log_tells_which_inputs_fail_alike(self) -> None:
        report = (Path(__file__).parent / "logs/cares_query.txt").read_text()
        log = "".join(f"{report}\nTest unit written to /{name}\n" for name in "ab")
        hints = LibFuzzer().hints(self.folder, log)
        self.assertEqual(hints[Path("/a")].kind, "heap-buffer-overflow")
        self.assertEqual(hints[Path("/a")], hints[Path("/b")])


class Scheduling(InAFolder):
    def test_a_trial_runs_once_a_failure_is_not_kept_and_the_budget_holds(self) -> None:
        ran = []

        def fake(trial: Trial, *_: object) -> Raw:
            ran.append(trial.seed)
            if trial.seed == 2:
                raise BenchError("broken")
            return {"inputs": 7, "input_bytes": 0, "cpu_s": 1, "branches": [], "errors": []}

        trials = [Trial(LibFuzzer(), library.load("expat"), seed, 90) for seed in (1, 2, 3)]
        results = Results(folder=self.folder)
        with mock.patch.object(Trial, "run", fake), mock.patch.object(Trial, "prepare"):
            self.assertIsInstance(schedule.run(trials[:2], results, 2)[trials[1]], BenchError)
            self.assertEqual(schedule.run(trials, results, 1), {trials[0]: Record(7, 0, 1)})
            schedule.run(trials, results, 2)
        self.assertEqual(sorted(ran), [1, 2, 2, 3])
