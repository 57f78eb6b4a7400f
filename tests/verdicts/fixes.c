// Bugs, and changes that mend them, seem to, or keep a run from telling. EDIT names the one in a build.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GUARD 1
#define MEND 2
#define EARLIER_BUG 3

volatile long sink;
void *volatile block;

__attribute__((noinline)) static void record(const uint8_t *data) {
  volatile char *field = malloc(8);
  if (data[2] == 'X' && EDIT != MEND)
    field[8] = 1; // BUG field
  free((void *)field);
}

__attribute__((noinline)) static void lookup(const uint8_t *data) {
  volatile char *table = calloc(100, 1);
  unsigned most = EDIT == GUARD ? 100 : EDIT == MEND ? 99 : 255;
  if (data[1] <= most)
    sink = table[data[1]]; // BUG index
  free((void *)table);
}

__attribute__((noinline)) void third_party(void) {
  block = malloc(10); // BUG leak
  block = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 3)
    return 0;
  if (EDIT == EARLIER_BUG && data[0] == 'B')
    sink = *(volatile long *)16;
  if (data[0] == 'B' && !(EDIT == GUARD && data[1] >= 128))
    record(data);
  if (data[0] == 'T')
    lookup(data);
  if (data[0] == 'L')
    third_party();
  return 0;
}
