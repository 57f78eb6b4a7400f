// More data than fits below the address sanitizer's shadow, and the only pointer to a block at its far end.
#include <stdlib.h>

void *ram[3ul << 27];

int answer(void) {
  void *volatile *last = &ram[(3ul << 27) - 1];
  free(*last);
  *last = malloc(1);
  return 42;
}
