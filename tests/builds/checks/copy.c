#include <stdlib.h>
#include <string.h>

void copy(const unsigned char *data, size_t size) {
  char *volatile block = malloc(4);
  memcpy(block, data, size);
  free(block);
}
