// A library for two harnesses. Both reach the bug in `shared`, and neither reaches `unused`.
#include <stdint.h>
#include <stdlib.h>

static void *volatile sink;

int shared(const uint8_t *data, size_t size) {
  if (size != 9 || data[0] != 'B') return 0;
#ifndef FIXED
  return data[size];
#endif
  return 1;
}

void leak(void) {
  sink = malloc(8);
  sink = NULL;
}

int unused(const uint8_t *data) {
  return data[3]; // UNUSED
}
