/* Built twice, with and without OURS, and joined by `ld -r`. */
#include <stdio.h>

int count_ours(void), count_theirs(void);

static int calls;
__attribute__((constructor)) static void construct(void) { printf("%d", calls += 10); }

#ifdef OURS
int count_ours(void) { return ++calls; }
int main(void) { printf(" %d", count_ours()), printf(" %d\n", count_theirs()); }
#else
int count_theirs(void) { return count_ours() + calls; }
#endif
