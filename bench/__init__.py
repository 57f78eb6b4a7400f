"""Compares asiago with libFuzzer, AFL++ and the stock sanitizers. See docs/benchmark.md."""
