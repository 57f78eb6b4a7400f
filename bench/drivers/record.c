/* Keeps a uniform sample of the inputs that libFuzzer runs (reservoir sampling).
 *
 * Linked with --wrap=LLVMFuzzerTestOneInput. The sample lives in a shared file, so it survives
 * a crash and the next run adds to it. An input is offered only once the harness has returned.
 * record.py reads the same layout. */
#include "driver.h"

enum { MAX_LENGTH = 4096 };

struct sample {
  uint64_t offered;
  struct {
    uint32_t length;
    uint8_t bytes[MAX_LENGTH];
  } slots[];
};

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

static struct sample *sample;
static size_t capacity;
static long to_skip, live_blocks;

static void on_malloc(const volatile void *block, size_t size) { live_blocks++; }
static void on_free(const volatile void *block) { live_blocks--; }

__attribute__((constructor)) static void open_sample(void) {
  const char *path = setting("BENCH_SAMPLE");
  struct stat status;
  int file = open(path, O_RDWR);
  if (file < 0 || fstat(file, &status)) die(path);
  sample = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (sample == MAP_FAILED) die(path);
  close(file);
  capacity = (status.st_size - sizeof *sample) / sizeof *sample->slots;
  /* A run begins with its corpus, and those are not mutations. */
  to_skip = atol(setting("BENCH_SKIP"));
  if (atoi(setting("BENCH_DROP_LEAKS")))
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  live_blocks = 0;
  int result = __real_LLVMFuzzerTestOneInput(data, size);
  if (to_skip-- > 0 || live_blocks > 0 || size == 0 || size > MAX_LENGTH) return result;

  uint64_t slot = sample->offered;
  if (slot >= capacity) {
    unsigned short state[3] = {slot * 40503, slot, slot >> 16};
    nrand48(state);
    slot = erand48(state) * (slot + 1);
  }
  if (slot < capacity) {
    sample->slots[slot].length = size;
    memcpy(sample->slots[slot].bytes, data, size);
  }
  sample->offered++;
  return result;
}
