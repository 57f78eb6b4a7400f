// Costly lazy set-up, which a warm-up skips. HABIT names what is wrong with it.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *habit;
static volatile unsigned *table;
static volatile char *options;
volatile unsigned sink;

int LLVMFuzzerInitialize(int *count, char ***values) {
  habit = getenv("HABIT");
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int is_first = !table;
  if (is_first) {
    table = malloc(4 << 18);
    for (unsigned i = 0; i < 1 << 18; i++)
      table[i] = i * 2654435761u >> 3;
    options = malloc(16);
    if (!strcmp(habit, "bytes") && size > 2 && data[0] == 'W' && data[1] == 'x')
      options[16] = 1; // BUG bytes
    if (!strcmp(habit, "word") && size >= 6 && !memcmp(data, "legacy", 6))
      options[-1] = 1; // BUG word
  }
  if (habit[0] == 'l' && !is_first && size >= 2 && data[0] == 'M')
    abort(); // BUG later
  if (size > 0 && data[0] == 'a')
    if (size > 1 && data[1] == 'b')
      if (size > 2 && data[2] == 'c')
        if (size > 3 && data[3] == 'd')
          sink = table[data[0]];
  return 0;
}
