/* A pull request changes the index into the table. */
#include <stddef.h>
#include <stdint.h>

static volatile char table[256];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 1 && data[0] == 'T')
    table[data[1]] = 1; // changed
  return 0;
}
