/* A harness that makes as many checked accesses as its input's decimal number says. They come in
 * streaks of four, each in another of 32 blocks. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { BLOCKS = 32, STREAK = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static volatile char *blocks[BLOCKS];
  unsigned accesses = 0;
  for (size_t i = 0; i < size; i++) accesses = accesses * 10 + (data[i] - '0');
  for (int i = 0; i < BLOCKS; i++) blocks[i] = malloc(64);
  for (unsigned step = 0; step < accesses / (STREAK + 1); step++) {
    volatile char *block = blocks[step * 2654435761u >> 27];
    for (int i = 0; i < STREAK; i++) block[i * 16] = 1;
  }
  for (int i = 0; i < BLOCKS; i++) free((void *)blocks[i]);
  return 0;
}
