// Eight doors that open to a word of which only a hash is compared.
#include <stddef.h>
#include <stdint.h>

volatile int sink;

static uint32_t hash(const uint8_t *word) {
  uint32_t sum = 0;
  for (int i = 0; i < 4; i++)
    sum = (sum ^ word[i]) * 16777619u;
  return sum;
}

#define DOOR(number) if (data[0] == '0' + number) sink = number;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= 5 && hash(data + 1) == hash((const uint8_t *)"open")) {
    DOOR(0) DOOR(1) DOOR(2) DOOR(3) DOOR(4) DOOR(5) DOOR(6) DOOR(7)
  }
  return 0;
}
