"""Whole campaigns of asiago, libFuzzer and AFL++, side by side."""
