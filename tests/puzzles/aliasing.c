// Two reads through the wrong type. The first is in a loop, and every way to the second leads through it.
#include "puzzle.h"

static volatile long sink;

__attribute__((noinline)) static int as_int(float *real) {
  return *(volatile int *)real; // FIRST
}

__attribute__((noinline)) static short as_short(float *real) {
  return *(volatile short *)real; // SECOND
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || data[0] != 't') return 0;
  float *volatile real = malloc(sizeof *real);
  *real = 1;
  for (int turn = 0; turn < 3; turn++) sink = as_int(real);
  if (data[1] == 't') sink = as_short(real);
  free(real);
  return 0;
}
