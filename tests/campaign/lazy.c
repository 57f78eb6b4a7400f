// Has costly lazy set-up, which earns it a warm-up, and a bug that only the first input can meet.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile unsigned sink;
static int ready;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int first = !ready;
  for (unsigned i = 0; !ready && i < 1000000; i++) sink = i;
  ready = 1;
  if (size >= 9 && memcmp(data, "coldstart", 9) == 0) {
    sink = 1;
    if (first) abort(); // BUG cold
  }
  return 0;
}
