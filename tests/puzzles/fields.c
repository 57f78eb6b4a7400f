// Arithmetic on distant fields of a long input. No operand of a comparison occurs in the input.
#include "puzzle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 4096) return 0;
  uint32_t start = little32(data + 700), count = big16(data + 3100);
  int64_t bias = (int32_t)little32(data + 2222);
  if (3 * start + 7 * count != 0x12345679) return 0;
  if (5 * bias + 11 == -3500004) abort(); // BUG
  return 0;
}
