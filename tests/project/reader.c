// Its bug is in table.c.
#include <stddef.h>
#include <stdint.h>

#include "included.c"

extern const unsigned char sizes[4];
static volatile char buffer[8];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != FRAME) return 0;
  size_t at = sizes[data[0] & 3]; // USE
  buffer[at] = 0;
  return 0;
}
