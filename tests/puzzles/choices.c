// One fault that UBSan checks by default, and two that it checks on request.
#include "puzzle.h"

static volatile int sink;
static volatile unsigned total;
static volatile signed char narrow;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  if (data[0] == 's') sink = 1 << (data[1] & 32);
  if (data[0] == 'w') total = 0u - data[1];
  if (data[0] == 'c') narrow = data[1] * 4;
  return 0;
}
