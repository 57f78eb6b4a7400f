/* Runs inputs in turn, and prints for each how many branches it was the first to take.
 *
 * A branch is a block that a conditional or a switch leads to. The compiler has split the edges
 * to blocks with other ways in. After an input that crashes or hangs, a new child goes on. */
#include "driver.h"
#include <stdbool.h>
#include <sys/wait.h>

enum { TIMEOUT_S = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* One flag and one row of `blocks` for each block, in the same order. */
static bool *flags;
static const struct block {
  uintptr_t address, is_entry;
} *blocks, *blocks_end;
/* For each block: its address, its successors, 0, its callees, 0. */
static const uintptr_t *flow, *flow_end;

void __sanitizer_cov_bool_flag_init(bool *start, bool *end) { flags = start; }
void __sanitizer_cov_pcs_init(const struct block *start, const struct block *end) {
  blocks = start, blocks_end = end;
}
void __sanitizer_cov_cfs_init(const uintptr_t *start, const uintptr_t *end) {
  flow = start, flow_end = end;
}

static int by_value(const void *a, const void *b) {
  uintptr_t x = *(const uintptr_t *)a, y = *(const uintptr_t *)b;
  return (x > y) - (x < y);
}

/* Fills `branches` with their flags, and tells how many there are. */
static size_t find_branches(bool **branches) {
  uintptr_t *chosen = reserve((flow_end - flow) * sizeof *chosen, MAP_PRIVATE);
  size_t choices = 0, count = 0;
  for (const uintptr_t *at = flow; at < flow_end; at++) {
    const uintptr_t *first = ++at;
    while (*at) at++;
    if (at - first > 1)
      while (first < at) chosen[choices++] = *first++;
    do at++;
    while (*at);
  }
  qsort(chosen, choices, sizeof *chosen, by_value);
  for (const struct block *block = blocks; block < blocks_end; block++)
    if (bsearch(&block->address, chosen, choices, sizeof *chosen, by_value))
      branches[count++] = &flags[block - blocks];
  return count;
}

int main(void) {
  size_t count;
  char **paths = input_paths(&count);
  bool **branches = reserve((blocks_end - blocks) * sizeof *branches, MAP_SHARED);
  size_t *gains = reserve(count * sizeof *gains, MAP_SHARED);
  volatile struct {
    size_t next, untaken;
  } *shared = reserve(sizeof *shared, MAP_SHARED);
  shared->untaken = find_branches(branches);
  while (shared->next < count) {
    pid_t child = fork();
    if (child < 0) die("fork");
    if (child > 0) {
      waitpid(child, NULL, 0);
      continue;
    }
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    while (shared->next < count) {
      size_t size, index = shared->next++, left = shared->untaken;
      char *input = load(paths[index], &size);
      alarm(TIMEOUT_S);
      LLVMFuzzerTestOneInput((const uint8_t *)input, size);
      alarm(0);
      munmap(input, size + 1);
      for (size_t i = left; i--;)
        if (*branches[i]) branches[i] = branches[--left];
      gains[index] = shared->untaken - left;
      shared->untaken = left;
    }
    _exit(0);
  }
  for (size_t i = 0; i < count; i++) printf("%zu\n", gains[i]);
  return 0;
}
