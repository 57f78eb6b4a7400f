#include <stddef.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  printf("%zu bytes\n", size);
  return 0;
}
