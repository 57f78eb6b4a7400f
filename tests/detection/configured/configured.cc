// A project that sets its own defaults, and is built with -fsanitize-ignorelist=ignored.txt.
#include "../case.h"

extern "C" {

const char *__asan_default_options() { return "alloc_dealloc_mismatch=0"; }

char listed_table[10];
char unlisted_table[10];

NOINLINE long listed_function(const char *at) { return *at; }
NOINLINE long unlisted_function(const char *at) { return *at; }
}

GOOD(mismatch_allowed_by_default_options) { free(hide(new long)); }

GOOD(overflow_in_listed_function) {
  char *bytes = block(4);
  keep(listed_function(bytes + 4));
  free(bytes);
}

BAD(overflow_in_unlisted_function, HEAP) { keep(unlisted_function(block(4) + 4)); }
GOOD(overflow_of_listed_global) { keep(hide(listed_table)[10]); }
BAD(overflow_of_unlisted_global, GLOBAL) { keep(hide(unlisted_table)[10]); }
