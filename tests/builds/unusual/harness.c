// Overflows on an input of more than four bytes, if the code that it is linked with gives the right answer.
#include <stdlib.h>
#include <string.h>

int answer(void);

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  char *volatile block = malloc(4);
  if (answer() == 42)
    memcpy(block, data, size);
  free(block);
  return 0;
}
