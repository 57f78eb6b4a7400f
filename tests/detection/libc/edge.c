#include "../edge.h"

struct edge *all_edges;

static size_t missing, count;
static struct {
  char *start;
  size_t size;
} buffers[8];

void *out(size_t size) {
  buffers[count].size = size;
  return buffers[count++].start = malloc(size - missing);
}

// The byte that is missing is there all the same, so that the call does what it would have done.
__attribute__((no_sanitize("address"))) void *in(const void *value, size_t size) {
  volatile char *copy = out(size);
  for (size_t i = 0; i < size; i++)
    copy[i] = ((const char *)value)[i];
  return (void *)copy;
}

static void run_with(size_t missing_bytes, void (*run)(void)) {
  missing = missing_bytes;
  count = 0;
  run();
  check(count > 0);
  for (size_t i = 0; i < count; i++) {
    for (size_t at = 0; at < buffers[i].size - missing; at++)
      keep(buffers[i].start[at]);
    free(buffers[i].start);
  }
}

void run_short(void (*run)(void)) { run_with(1, run); }

GOOD(everything_fits) {
  for (struct edge *edge = all_edges; edge; edge = edge->next)
    run_with(0, edge->run);
}
