/* For a harness whose manifest renames the allocator to these: large allocations fail, since
 * running out of memory is not the subject. Include it first. */
#undef malloc
#undef calloc
#undef realloc
#include <stdlib.h>

enum { CAP = 1 << 22 };
void *capped_malloc(size_t n) { return n > CAP ? NULL : malloc(n); }
void *capped_calloc(size_t n, size_t each) { return each && n > CAP / each ? NULL : calloc(n, each); }
void *capped_realloc(void *p, size_t n) { return n > CAP ? NULL : realloc(p, n); }
