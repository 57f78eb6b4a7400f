#include <stddef.h>
#include <stdint.h>

int shared(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  volatile int result = shared(data, size); // FIRST
  return 0;
}
