/* A use after free that involves no second thread, and so is no race. */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *volatile block = calloc(1, 8);
  free(block);
  return size > 0 && data[0] == 'U' && *(volatile char *)block == 1; // BUG use
}
