// Sanitizer options inside the program, with paths that are relative to the current folder.
const char *__lsan_default_options(void) { return "suppressions=own.supp"; }
const char *__asan_default_options(void) { return "include_if_exists=own.options"; }
