/* Allocates and frees 10 GB in blocks of 2 to the power of the input's first byte. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  size_t block_size = (size_t)1 << data[0];
  for (size_t total = 0; total < (size_t)10 << 30; total += block_size) {
    char *volatile block = malloc(block_size);
    block[0] = block[block_size - 1] = 1;
    if (total == 0) {
      memset(block + 1, 0, block_size - 1);
      if (!block[0] || block[block_size - 1]) abort();
    }
    free(block);
  }
  return 0;
}
