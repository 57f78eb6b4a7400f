// One helper with several faulty callers, and one buffer that two lines overrun. FIX_* mend one way each.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

volatile uint32_t sink;

__attribute__((noinline)) static void copy(void *to, const void *from, size_t size) {
  memcpy(to, from, size); // BUG copy
}

__attribute__((noinline)) static void parse_header(const uint8_t *data, size_t size) {
  uint32_t value = 0;
#ifdef FIX_READ
  if (size > 4)
#endif
    copy(&value, data + 1, 4);
  sink = value;
}

__attribute__((noinline)) static void parse_name(const uint8_t *data, size_t size) {
  char *name = malloc(8);
#ifdef FIX_WRITE
  if (size <= 8)
#endif
    copy(name, data, size);
  sink = name[0];
  free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size && data[0] == 'H')
    parse_header(data, size);
  if (size > 4 && !memcmp(data, "NAME", 4))
    parse_name(data, size);
  if (size == 2 && data[0] == 'P') {
    volatile char *pair = calloc(4, 1);
    if (data[1] == '1')
      sink = pair[4]; // BUG first
    if (data[1] == '2')
      sink += pair[5]; // BUG second
    free((void *)pair);
  }
  return 0;
}
