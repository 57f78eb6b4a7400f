// A harness with arguments, a mutator of its own, a bug that depends on chance, and a use of the machine.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

__attribute__((weak)) int __asan_address_is_poisoned(const volatile void *address);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
static size_t expected_size = 4096;
volatile long sink;

int LLVMFuzzerInitialize(int *count, char ***values) {
  if (getenv("EXPECTED_SIZE"))
    expected_size = atoi(getenv("EXPECTED_SIZE"));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (getenv("SPILL") && seed % 64 == 0)
    data[max_size] = 1; // BUG mutator
  return max_size == expected_size ? LLVMFuzzerMutate(data, size, max_size) : 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 2 && data[0] == 'A' && data[1] == 'B')
    sink = data[size]; // BUG end
  if (size && data[0] == 'd' && getenv("DICE")) {
    uint8_t dice = 1;
    getrandom(&dice, 1, 0);
    if (dice == 0)
      sink += data[size]; // BUG dice
  }
  if (getenv("RARE")) {
    // Only a variant with ASan's checks has redzones around its globals.
    int is_checked = __asan_address_is_poisoned((char *)(&sink + 1));
    uint16_t dice = 1;
    getrandom(&dice, 2, 0);
    if (dice % (is_checked ? 8192 : 16) == 0)
      *(volatile int *)8 = 1; // BUG rare
  }
  if (size == 4 && !memcmp(data, "log", 3) && getenv("LOG")) {
    int log = open(getenv("LOG"), O_WRONLY | O_APPEND);
    if (data[3] == '!' && log < 0)
      abort();
    close(log);
    if (data[3] == '?')
      sink -= data[size]; // BUG behind
  }
  return 0;
}
