/* It has a function of another type under a name that the taint pass calls, so the pass fails on it. */
#include <string.h>

static int __asiago_taint_load(void) { return 0; }

void unfit_copy(char *to, const char *from, size_t len) { memcpy(to, from, len + __asiago_taint_load() * *from); }
