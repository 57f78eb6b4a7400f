import tempfile
import unittest
from pathlib import Path

from bench.cache import once
from bench.machine import processor
from bench.results import Results


class Resuming(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_folder_is_made_once_unless_asked_again(self) -> None:
        calls: list[Path] = []
        once(self.folder / "build", calls.append)
        once(self.folder / "build", calls.append)
        self.assertEqual(len(calls), 1)
        once(self.folder / "build", calls.append, again=True)
        self.assertEqual(len(calls), 2)

    def test_an_interrupted_folder_is_made_anew(self) -> None:
        def interrupted(folder: Path) -> None:
            (folder / "half").touch()
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            once(self.folder / "build", interrupted)
        made = once(self.folder / "build", lambda folder: (folder / "whole").touch())
        self.assertEqual([path.name for path in made.iterdir()], ["whole"])

    def test_a_result_is_kept_until_its_inputs_change(self) -> None:
        kept = Results(folder=self.folder)
        kept.get("speed/expat", "old", lambda: {"n": 1})
        self.assertEqual(kept.get("speed/expat", "old", lambda: {"n": 2}), {"n": 1})
        self.assertEqual(kept.get("speed/expat", "new", lambda: {"n": 3}), {"n": 3})
        fresh = Results(fresh=True, folder=self.folder)
        self.assertEqual(fresh.get("speed/expat", "old", lambda: {"n": 4}), {"n": 4})

    def test_processors_of_one_name_are_told_apart_by_generation(self) -> None:
        cpuinfo = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\nstepping\t: 1\n"
        self.assertEqual(processor(cpuinfo), "AMD EPYC (family 25, model 1)")
        self.assertEqual(processor("model name\t: ARMv8\n"), "ARMv8")
