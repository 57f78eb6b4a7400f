/* No comparison here depends on the input, which only chooses a function. */
#include <stddef.h>
#include <stdint.h>

static volatile int sink;
static void first(void) { sink = 1; }
static void second(void) { sink = 2; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static void (*const steps[2])(void) = {first, second};
  static const uint8_t none[1];
  const uint8_t *const choices[2] = {none, data};
  steps[choices[(size + 0xffffffff) >> 32][0] >> 7]();
  return 0;
}
