// Aborts on a token that only a dictionary can supply: the program knows nothing but its hash.
#include <stdint.h>
#include <stdlib.h>

static uint32_t hash(const uint8_t *bytes, int length) {
  uint32_t hash = 2166136261u;
  for (int i = 0; i < length; i++) hash = (hash ^ bytes[i]) * 16777619u;
  return hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (size_t at = 0; at + 8 <= size && at < 64; at++)
    if (hash(data + at, 8) == 0xe17725cau) abort();
  return 0;
}
