// The limits are slightly too high, so the product overflows only where both sides are within 9 of them.
#include "puzzle.h"

volatile int area;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 512) return 0;
  int width = (int)big16(data + 40) + 300, height = (int)big16(data + 400) + 500;
  if (width > 46345 || height > 46345) return 0;
  area = width * height; // BUG
  return 0;
}
