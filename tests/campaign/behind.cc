// Every input meets a mismatched free, a leak and an overflowing sum before it can reach the crash.
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static char *volatile pointer;
static volatile int sink = INT_MAX;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  free(pointer = new char[8]);
  pointer = (char *)malloc(8);
  pointer = (char *)16;
  if (sink + 1 != 0 && size >= 4 && memcmp(data, "open", 4) == 0) return *pointer; // BUG crash
  return 0;
}
