// One bug for each sanitizer. The copy overflows on the path that shorter inputs take too.
#include "puzzle.h"

static volatile int sink;
static void *volatile lost;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  if (data[0] == 'a') {
    char *volatile copy = malloc(21);
    memcpy(copy, data, size % 23);
    free(copy);
  } else if (data[0] == 'l') {
    lost = malloc(8);
    lost = NULL;
  } else if (data[0] == 'u') {
    sink = 1 << (data[1] & 32);
  } else if (data[0] == 'm') {
    int *volatile unset = malloc(sizeof *unset);
    if (*unset) sink = 1;
    free(unset);
  } else if (data[0] == 't') {
    float *volatile real = malloc(sizeof *real);
    *real = 1;
    sink = *(int *)real;
    free(real);
  }
  return 0;
}
