/* A custom mutator that hands libFuzzer recorded inputs in turn, from memory.
 *
 * All else in libFuzzer's loop is its own: the copy of the input, counters, comparison tracing,
 * feature collection and leak checks. Whole passes are timed, after a warm-up in which the corpus
 * settles and ASan's quarantine fills. Prints one line of JSON and ends the process. */
#include "driver.h"
#include <time.h>

static struct input {
  const char *bytes;
  size_t size;
} *inputs;
static size_t count, next;

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static double start, warm_up_s, measure_s;

__attribute__((constructor)) static void load_inputs(void) {
  char **paths = input_paths(&count);
  inputs = reserve(count * sizeof *inputs, MAP_PRIVATE);
  size_t total = 0;
  for (size_t i = 0; i < count; i++) {
    inputs[i].bytes = load(paths[i], &inputs[i].size);
    total += inputs[i].size;
  }
  /* Side by side, so that fetching an input costs no more than it must. */
  char *packed = reserve(total, MAP_PRIVATE);
  for (size_t i = 0; i < count; packed += inputs[i++].size) {
    memcpy(packed, inputs[i].bytes, inputs[i].size);
    munmap((void *)inputs[i].bytes, inputs[i].size + 1);
    inputs[i].bytes = packed;
  }
  warm_up_s = atof(setting("BENCH_WARM_UP_S"));
  measure_s = atof(setting("BENCH_MEASURE_S"));
  start = cpu_seconds();
}

static void end_pass(void) {
  static size_t execs;
  static int warm;
  double spent = cpu_seconds() - start;
  if (!warm) {
    warm = spent >= warm_up_s;
    if (warm) start += spent;
    return;
  }
  execs += count;
  if (spent < measure_s) return;
  dprintf(STDOUT_FILENO, "\n{\"execs\": %zu, \"cpu_s\": %f}\n", execs, spent);
  _exit(0);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (next == count) {
    end_pass();
    next = 0;
  }
  struct input *input = &inputs[next++];
  if (input->size > max_size) die("an input is longer than -max_len");
  memcpy(data, input->bytes, input->size);
  return input->size;
}
