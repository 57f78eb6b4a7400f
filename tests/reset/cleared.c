/* Clears two huge blocks, one of them twice, and uses a byte of each. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 256 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *volatile first = malloc(SIZE), *volatile second = malloc(SIZE);
  memset(first, 0, SIZE);
  memset(second, 0, SIZE);
  first[size] = 1;
  memset(first, 0, SIZE);
  if (first[size] || second[size]) abort();
  free(first);
  free(second);
  return 0;
}
