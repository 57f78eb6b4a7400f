import unittest

from bench import library
from bench.arguments import subjects
from bench.process import BenchError
from bench.settings import Checks


class Manifests(unittest.TestCase):
    def test_each_is_pinned_and_keeps_its_repro_out_of_the_seeds(self) -> None:
        for each in map(library.load, library.names()):
            with self.subTest(each.name):
                self.assertRegex(each.recipe.source.sha256 or "", "^[0-9a-f]{64}$")
                seeds = {file.read_bytes() for file in each.seeds}
                self.assertTrue(seeds.isdisjoint(file.read_bytes() for file in each.repros))

    def test_a_library_and_harness_count_once(self) -> None:
        names = ["expat", "expat_msan", "nanosvg", "nanosvg_hang", "stb_jpeg", "stb_png"]
        kept = [each.name for each in library.distinct(list(map(library.load, names)))]
        self.assertEqual(kept, [name for name in names if name != "expat_msan"])

    def test_a_manifest_turns_leaks_off_for_both_sides(self) -> None:
        off, on = Checks.of(library.load("oniguruma")), Checks.of(library.load("expat"))
        self.assertEqual((off.sanitizers, on.sanitizers), ("address", "address,leak"))
        self.assertTrue(off.env()["ASAN_OPTIONS"].endswith("detect_leaks=0"))
        self.assertTrue(on.env()["ASAN_OPTIONS"].endswith("detect_leaks=1"))

    def test_only_their_own_group_holds_the_libraries_that_are_set_aside(self) -> None:
        aside = {each.name for each in subjects(["set-aside"])}
        self.assertEqual(len(aside), 6)
        self.assertTrue(aside.isdisjoint(each.name for each in subjects(["libraries", "tuning"])))

    def test_a_variant_shares_all_but_its_own_keys(self) -> None:
        whole, variant = library.load("libpng"), library.load("libpng_no_crc")
        self.assertEqual((whole.recipe, whole.seeds), (variant.recipe, variant.seeds))
        self.assertNotEqual(whole.identity, variant.identity)

    def test_an_unknown_name_lists_the_known(self) -> None:
        with self.assertRaisesRegex(BenchError, "cares_query"):
            library.load("cares")
