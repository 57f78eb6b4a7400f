"""Compares asiago with libFuzzer and the stock sanitizers. See docs/benchmark.md."""
