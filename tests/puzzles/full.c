// A table that is one short for a mask with every bit set. No branch or comparison tells of that value.
#include "puzzle.h"

static volatile uint8_t by_count[64];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t mask;
  // The zeros on both sides keep a long run of ones from doing it.
  if (size != 1 << 12 || (data[3000] | data[3009])) return 0;
  memcpy(&mask, data + 3001, sizeof mask);
  by_count[__builtin_popcountll(mask)] = 1; // BUG
  return 0;
}
