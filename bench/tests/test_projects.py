import unittest

from bench.programs.projects import shows

REPORT = "ERROR: AddressSanitizer: heap-buffer-overflow\n    #0 0x1 in parse /src/a.c:120:7\n"


class JudgingFindings(unittest.TestCase):
    def test_kind_and_line_must_both_agree(self) -> None:
        for kind, line, expected in [
            ("heap-buffer-overflow", 120, True),
            ("heap-buffer-overflow", 12, False),
            ("memory-leak", 120, False),
            ("out-of-memory", 120, False),
        ]:
            finding = {"kind": kind, "frames": [{"file": "/other/a.c", "line": line}]}
            self.assertEqual(shows(REPORT, finding), expected, finding)
