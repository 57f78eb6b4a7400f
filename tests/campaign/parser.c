// A correct parser with enough branches to grow a corpus. With -DBROKEN, deep nesting overflows.
#include <stdint.h>
#include <stdlib.h>

#ifdef BROKEN
#define ROOM 2
#else
#define ROOM 16
#endif

static volatile unsigned sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  volatile uint8_t *stack = malloc(ROOM);
  unsigned depth = 0, number = 0;
  for (size_t at = 0; at < size && at < 256; at++) {
    uint8_t byte = data[at];
    if (byte == '(' || byte == '[') {
      if (depth == 16) break;
      stack[depth++] = byte; // BUG nesting
    } else if (byte == ')' || byte == ']') {
      if (depth == 0 || stack[--depth] != (byte == ')' ? '(' : '[')) break;
      sink = number;
    } else if (byte >= '0' && byte <= '9') {
      number = number * 10 + (byte - '0');
    } else if (byte == ' ') {
      number = 0;
    }
  }
  free((void *)stack);
  return 0;
}
