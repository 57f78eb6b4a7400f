"""The seven programs of "FuZZan: Efficient Sanitizer Metadata Design for Fuzzing"."""
