/* The first byte chooses what goes wrong. */
#include <stdint.h>
#include <stdlib.h>

static volatile char sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *volatile block = malloc(4);
  char local[4] = {0}, *volatile on_stack = local, *volatile nowhere = NULL;
  switch (data[0]) {
  case 'a': sink = block[4]; break;
  case 'b': block[5] = 1; break;
  case 's': sink = on_stack[4]; break;
  case 'i': sink = data[size]; break;
  case 'n': sink = *nowhere; break;
  case 'x': abort();
  }
  if (size > 1) sink = 1;
  free(block);
  return 0;
}
