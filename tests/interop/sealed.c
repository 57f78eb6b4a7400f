/* A format that only its own mutators can write: a mark, the mutator's count of its calls, and masked bytes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum { HEADER = 5 };

static uint32_t calls;
static volatile int sink;

static void mask(uint8_t *body, size_t size) {
  for (size_t at = 0; at < size; at++) body[at] ^= (uint8_t)(0x5a + 7 * at);
}

static void seal(uint8_t *data, uint8_t mark) {
  data[0] = mark;
  calls++;
  memcpy(data + 1, &calls, 4);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (getenv("BROKEN_MUTATOR")) abort();
  if (size == 0) abort();
  size = size < HEADER ? 0 : size - HEADER;
  mask(data + HEADER, size);
  size = LLVMFuzzerMutate(data + HEADER, size, max_size - HEADER);
  mask(data + HEADER, size);
  seal(data, 'M');
  return HEADER + size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t max_size, unsigned seed) {
  const uint8_t *chosen = seed % 2 ? first : second;
  size_t size = seed % 2 ? first_size : second_size;
  if (size < HEADER || size > max_size) return 0;
  memcpy(out, chosen, size);
  seal(out, 'X');
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  if (size < HEADER || (data[0] != 'M' && data[0] != 'X')) __builtin_trap();
  uint32_t count;
  memcpy(&count, data + 1, 4);
  uint8_t body[16] = {0};
  size = size - HEADER < sizeof body ? size - HEADER : sizeof body;
  memcpy(body, data + HEADER, size);
  mask(body, size);
  if (memcmp(body, "sesame", 6) != 0) return 0;
  /* No batch is this long, so the count has outlasted many. */
  if (data[0] == 'X' && count > 10000) sink = *(volatile int *)0; // opened
  return 0;
}
