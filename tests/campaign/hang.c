// One endless loop that many inputs enter, spread over several functions, and a crash that is harder
// to find.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile unsigned sink;

__attribute__((noinline)) static void tick(void) {
  for (unsigned i = 0; i < 20; i++) sink = i;
}

__attribute__((noinline)) static void tock(void) {
  for (unsigned i = 0; i < 20; i++) sink = ~i;
}

__attribute__((noinline)) static void spin(void) {
  while (sink != 12345) {
    tick();
    tock();
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= 2 && data[1] == 'h') spin();
  if (size >= 6 && memcmp(data, "beyond", 6) == 0) abort();
  return 0;
}
