import unittest

from bench import record
from bench.programs.cost import Cost, means
from bench.table import Table


class Figures(unittest.TestCase):
    def test_means_use_the_programs_that_have_both_modes(self) -> None:
        times: list[dict[str, float]] = [
            {"none": 100, "stock": 200, "tree": 150, "min-shadow": 110, "switching": 121},
            {"none": 100, "stock": 800, "reset": 50},
        ]
        table = means([{mode: Cost(time, 0) for mode, time in row.items()} for row in times])
        rows = {row[0]: tuple(row[1:]) for row in table.rows}
        self.assertEqual(rows["Stock ASan: overhead over no sanitizer"], ("+300%", "2"))
        self.assertEqual(rows["Switching: overhead over the best fixed choice"], ("+10%", "1"))
        self.assertEqual(rows["Reset: speed over stock ASan under fork"], ("16.00x", "1"))
        self.assertFalse(any("MSan" in title for title in rows))

    def test_a_failed_row_stays_in_the_table(self) -> None:
        table = Table("Speed", ["Library", "Rate", "Ratio"])
        table.fail("expat", ValueError("no compiler"))
        self.assertTrue(table.failed)
        self.assertIn("| expat | failed |  |", str(table))
        self.assertIn("no compiler", str(table))

    def test_a_sample_gives_its_filled_slots(self) -> None:
        slots = record.SLOT.pack(3, b"a\0bstale") + record.SLOT.pack(0, b"")
        self.assertEqual(record.read_sample(record.HEADER.pack(1) + slots), [b"a\0b"])
