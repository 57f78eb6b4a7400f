// A small harness with indirect calls. Two bugs and an edge lie behind a hash, so it takes a seed to reach them.
// With SHALLOW set there is a third bug, which any search finds. Set-up fails while the file OBSTACLE exists.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned sink;

static void cellar(uint8_t byte) {
  if (byte & 1) sink = 1;
}
static void dairy(uint8_t byte) {
  for (unsigned turn = 0; turn < byte % 40u; turn++) sink = turn;
}
static void loft(uint8_t byte) {
  if (byte == 'L') sink = 3;
}
static void (*volatile rooms[])(uint8_t) = {cellar, dairy, loft};

// No single byte brings it closer to its goal.
__attribute__((no_sanitize("undefined"))) static uint64_t hash(const uint8_t *data) {
  uint64_t sum = 0;
  for (int at = 0; at < 5; at++) sum = (sum ^ sum >> 29 ^ data[at]) * 0x9e3779b97f4a7c15u;
  return sum;
}

static int gentle, shallow;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  const char *obstacle = getenv("OBSTACLE");
  if (obstacle && access(obstacle, F_OK) == 0) _exit(9);
  gentle = getenv("GENTLE") != NULL;
  shallow = getenv("SHALLOW") != NULL;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Tests that wait for the clock leave the processor to others.
  if (gentle) usleep(500);
  if (size < 5) return 0;
  if (shallow && data[0] == '!' && data[1] > 127) abort();
  for (size_t at = 0; at + 1 < size && at < 64; at += 2) rooms[data[at] % 3](data[at + 1]);
  uint64_t sum = hash(data);
  char *volatile wheel = malloc(4);
  if (sum == 0xa17619b206a06e9bu) sink = wheel[4]; // gouda
  free(wheel);
  if (sum == 0x137b3c478e7e42deu) sink = wheel[0]; // brie!
  if (sum == 0x640cf441ef4dbdb4u) sink = 4; // feta?
  return 0;
}
