// Aborts at the 100th input that one process sees, so no single input shows it.
#include <stdint.h>
#include <stdlib.h>

static int inputs;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (++inputs == 100 || getenv("ALWAYS_ABORT")) abort(); // BUG abort
  return 0;
}
