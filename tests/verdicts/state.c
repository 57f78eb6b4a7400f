// Bugs that no single input shows. HABIT names the one that a run has.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *habit;
volatile long sink;

int LLVMFuzzerInitialize(int *count, char ***values) {
  habit = getenv("HABIT");
  return 0;
}

static void stale(const uint8_t *data, size_t size) {
  static char *last_error;
  if (size && data[0] == 'E')
    last_error = strdup("bad");
  if (last_error) {
    sink = last_error[0]; // BUG stale
    free(last_error);
  }
}

static void sized(const uint8_t *data, size_t size) {
  static char *buffer;
  if (!buffer)
    buffer = malloc(size + 1);
  memcpy(buffer, data, size); // BUG sized
}

static void chance(const uint8_t *data, size_t size) {
  volatile int *levels = malloc(4 * sizeof(int));
  int level = 0;
  while (rand() & 1)
    level++;
  if (size && data[0] == 'I')
    levels[level] = 1; // BUG chance
  free((void *)levels);
}

// The second comparison never runs after a reset, so the main search cannot learn its word.
static void session(const uint8_t *data, size_t size) {
  static int is_open;
  if (is_open && size >= 8 && !memcmp(data, "shutdown", 8))
    abort(); // BUG session
  is_open |= size && data[0] == 'O';
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  (habit[1] == 't' ? stale : habit[1] == 'i' ? sized : habit[1] == 'h' ? chance : session)(data, size);
  return 0;
}
