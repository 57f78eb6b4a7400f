// Linked to bugs.cc, turns two of its bugs off from inside the program.
const char *__asan_default_options(void) { return "alloc_dealloc_mismatch=0"; }
const char *__lsan_default_suppressions(void) { return "leak:xmalloc\n"; }
