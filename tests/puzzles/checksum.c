// A weighted sum over a record must come out at one value, and a name is compared only after unmasking.
#include "puzzle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 256) return 0;
  uint32_t sum = 0;
  for (uint32_t i = 0; i < 32; i++) sum += (i * i + 1) * data[100 + i];
  if (sum != 1234567) return 0;
  char name[8];
  for (int i = 0; i < 8; i++) name[i] = (char)(data[200 + i] ^ (0x5a + i));
  if (memcmp(name, "password", 8) == 0) abort(); // BUG
  return 0;
}
