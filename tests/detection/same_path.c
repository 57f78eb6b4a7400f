// An overflow inside libc that only some values of one byte cause. No such input has new coverage.
#define _GNU_SOURCE
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
#ifdef SIGNALS
  sigset_t *sets = malloc(200 * sizeof *sets);
  sigpending(&sets[data[0] % 201]); // the overflow of a set
  free(sets);
#else
  double *sines = malloc(200 * sizeof *sines), cosine;
  sincos(size, &sines[data[0] % 201], &cosine); // the overflow of a sine
  free(sines);
#endif
  return 0;
}
