/* Comparisons to watch. An input has 8 bytes, and crashes at the end if it starts with '!'. */
#include <stdint.h>
#include <string.h>

static volatile int sink;

static void in_loop(const uint8_t *data) {
  for (int at = 0; at < 4; at++)
    if (data[at] * 3 == 300) sink++;
}

static void two_in_a_block(const uint8_t *data) { sink = (data[0] < 10) + (data[1] == 77); }

static void chooses(const uint8_t *data) {
  for (int at = 0; at < 4; at++)
    switch (data[at]) {
      case 50: sink = 1; break;
      case 200: sink = 2; break;
    }
}

static void keywords(const uint8_t *data) {
  static const char *const words[] = {"else", "when", "what"};
  for (int at = 0; at < 3; at++) sink = memcmp(data + 4, words[at], 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 8) return 0;
  in_loop(data);
  two_in_a_block(data);
  chooses(data);
  keywords(data);
  if (data[0] == '!') *(volatile int *)8 = 0;
  return 0;
}
