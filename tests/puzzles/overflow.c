// An overflow that no branch leads to: every input of the right length takes the same path.
#include "puzzle.h"

enum { SLOTS = 60000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 1024) return 0;
  volatile uint8_t *table = malloc(SLOTS);
  table[(251 * data[300] + data[900]) % (SLOTS + 1)] = 1; // BUG
  free((void *)table);
  return 0;
}
