// Bugs that -O2 removes and -O1 does not. An input's first letter chooses one.
#include <stdint.h>
#include <stdlib.h>

volatile long sink;

__attribute__((noinline)) static void store_before_free(size_t index) {
  char *block = malloc(31);
  block[index] = 1;
  sink = (long)block;
  free(block);
}

__attribute__((noinline)) static void overwritten_by_free(size_t count) {
  int *block = malloc(4 * sizeof(int));
  sink = (long)block;
  for (size_t index = 0; index < count; index++)
    block[index] = index;
  free(block);
}

__attribute__((noinline)) static void loop_past_local(int seed) {
  int numbers[4], *cursor = numbers, sum = 0;
  for (int index = 0; index < 5; index++)
    *cursor++ = seed + index;
  for (int index = 0; index < 4; index++)
    sum += numbers[index];
  sink = sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  switch (size ? data[0] : 0) {
  case 's': store_before_free(30 + size); break;
  case 'o': overwritten_by_free(4 + size); break;
  case 'l': loop_past_local(size); break;
  }
  return 0;
}
