/* Counts a peer's inputs and their bytes in the file that BENCH_TALLY names, through every fork
 * and restart. Linked with --wrap=LLVMFuzzerTestOneInput. */
#include "driver.h"

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct {
  uint64_t inputs, bytes;
} unshared, *tally = &unshared;

__attribute__((constructor)) static void share(void) {
  const char *path = getenv("BENCH_TALLY");
  if (!path) return;
  int file = open(path, O_RDWR);
  tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (tally == MAP_FAILED) die(path);
  close(file);
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tally->inputs++;
  tally->bytes += size;
  return __real_LLVMFuzzerTestOneInput(data, size);
}
