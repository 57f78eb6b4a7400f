// An input is text with records in it: a mark, a letter and one byte. Each letter has its bug. Tests edit a
// copy of this file, and find its lines by their comments.
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int sink;
int totals[8];

static void look_up(uint8_t index, uint8_t letter) {
  char *volatile table = calloc(16, 1);
  if (letter == 'L') sink = table[index]; // BUG first
  if (letter == 'M') sink = table[index]; // BUG second
  free(table);
}

static void reuse(void) {
  char *volatile block = malloc(8); // the allocation
  free(block);                      // the free
  block[1] = 1;                     // BUG reuse
}

// Fails in two processes of three, whatever the input.
static void waver(void) {
  FILE *file = fopen("count", "a");
  fputc('.', file);
  long count = ftell(file);
  fclose(file);
  if (count % 3 != 0) abort(); // BUG waver
}

static void vault(const uint8_t *data, size_t size) {
  sink = data[size / 2]; // the vault
  sink += totals[data[1] & 7];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= 6 && data[0] == '#')
    if ((data[3] << 8 | data[4]) == 0xbeef) // the gate
      vault(data, size);
  for (size_t at = 0; at + 2 < size; at++) {
    if (data[at] != '!') continue;
    uint8_t letter = data[at + 1], value = data[at + 2];
    if (letter == 'L' || letter == 'M') look_up(value, letter);
    if (letter == 'T') totals[value] = 1; // BUG tally
    if (letter == 'A') sink = INT_MAX - 9 + value; // BUG add
    if (letter == 'F') sink = data[(size_t)value << 32]; // BUG far
    if (letter == 'R') reuse();
    if (letter == 'W') waver();
    if (letter == 'H') pause();
  }
  return 0;
}
