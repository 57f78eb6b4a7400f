#include <stddef.h>
#include <stdint.h>

int shared(const uint8_t *data, size_t size);
void leak(void);

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length) {
  if (length == 1 && input[0] == 'L') leak();
  volatile int result = shared(input, length);
  return 0;
}
