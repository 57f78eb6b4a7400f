// Branches on a byte that it never wrote.
#include <stdint.h>
#include <stdlib.h>

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *volatile block = malloc(8);
  if (size > 0 && data[0] == 'U' && block[3] == 7) sink = 1; // BUG unset
  free(block);
  return 0;
}
