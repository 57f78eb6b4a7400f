// A shallow bug and a deeper one, both of which the search has to find.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  if (data[0] == '!') sink = data[size]; // BUG shallow
  if (size < 8 || memcmp(data, "CHEESE", 6) != 0) return 0;
  char *volatile wheel = malloc(4);
  free(wheel);
  if (data[6] == 'x') sink = wheel[0]; // BUG deep
  return 0;
}
