/* A harness that spends about 50 ms filling a table when it meets its first input, and little on any other. */
#include <stddef.h>
#include <stdint.h>

static volatile uint32_t table[1 << 16], sink;
static int ready;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!ready) {
    for (uint32_t step = 0; step < 20000000; step++) table[step & 0xffff] += step;
    ready = 1;
  }
  for (size_t at = 0; at + 1 < size && at < 64; at++)
    if (data[at] > data[at + 1]) sink = table[data[at] << 8 | data[at + 1]];
  return 0;
}
