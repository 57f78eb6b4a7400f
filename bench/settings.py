"""What both sides of a comparison are told alike."""

from dataclasses import dataclass

from bench.library import Library

#: asiago's defaults, given to libFuzzer too.
TIMEOUT_S = 1
MEMORY_LIMIT_MB = 2048


@dataclass(frozen=True)
class Checks:
    """A sanitizer, whether leaks are looked for, and the manifest's ASAN_OPTIONS."""

    sanitizer: str = "address"
    leaks: bool = False
    asan_options: str = ""

    @staticmethod
    def of(library: Library, *, leaks: bool = True, sanitizer: str = "address") -> "Checks":
        """Leaks are looked for only where the manifest does not turn that off."""
        allowed = sanitizer == "address" and "detect_leaks=0" not in library.asan_options
        return Checks(sanitizer, leaks and allowed, library.asan_options)

    @property
    def sanitizers(self) -> str:
        """The value of asiago's --sanitizers."""
        has_leak = self.leaks and self.sanitizer != "all"
        return f"{self.sanitizer},leak" if has_leak else self.sanitizer

    def env(self, *more: str) -> dict[str, str]:
        """Replaces whatever sanitizer options the user's shell has."""
        asan = [
            "detect_stack_use_after_return=1",
            self.asan_options,
            f"detect_leaks={self.leaks:d}",
        ]
        return {
            "ASAN_OPTIONS": ":".join(filter(None, [*asan, *more])),
            "LSAN_OPTIONS": "",
            "MSAN_OPTIONS": ":".join(more),
            "UBSAN_OPTIONS": ":".join(["print_stacktrace=1", *more]),
            # The symbolizer must not go looking for debug information on the network.
            "DEBUGINFOD_URLS": "",
        }
