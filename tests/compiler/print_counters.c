/* Built with plain clang, so that reading the counters does not change them. */
#include <stdio.h>

extern unsigned __asiago_counters[] __attribute__((weak));
extern const unsigned __asiago_edges __attribute__((weak));

void print_counters(void) {
  printf("counters");
  for (unsigned edge = 0; &__asiago_edges && edge < __asiago_edges; edge++)
    printf(" %u", __asiago_counters[edge]);
  printf("\n");
}
