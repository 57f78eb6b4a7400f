/* Makes a hundred checked accesses for each unit of the input's first byte. */
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  volatile char *volatile block = malloc(100);
  for (unsigned step = 0; step < data[0] * 100u; step++) block[step % 100] = 1;
  free((void *)block);
  return 0;
}
