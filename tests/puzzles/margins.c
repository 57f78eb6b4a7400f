// A bug for each kind of margin. PUZZLE in the environment chooses one. No branch leads toward any of them.
#include <alloca.h>
#include <sys/resource.h>

#include "puzzle.h"

static volatile unsigned sink;
static void *volatile kept;
static size_t stack_size;

// One to one, and without a slope.
static uint8_t scrambled(unsigned byte, unsigned at) {
  byte = (byte * 167 + at * 59 + 13) & 255;
  return (uint8_t)((byte ^ byte >> 3) * 77);
}

// Each byte adds a little, and not by its size.
static size_t differing_bits(const uint8_t *data, unsigned count) {
  size_t bits = 0;
  for (unsigned at = 0; at < count; at++) bits += __builtin_popcount(data[at] ^ scrambled(0, at));
  return bits;
}

static void sum(const uint8_t *data) {
  static volatile uint8_t by_bits[500];
  by_bits[differing_bits(data, 64)] = 1; // BUG
}

// Taint ends at the branch, which goes each way equally often in every run.
static void climb(const uint8_t *data) {
  static volatile uint8_t by_count[32];
  volatile unsigned high = 0;
  for (unsigned at = 0; at < 32; at++)
    for (unsigned level = 0; level < 4; level++)
      if (scrambled(data[at], at) >> 6 == level) high += level / 3;
  by_count[high] = 1; // BUG
}

// Small blocks keep most runs cheap. This puzzle and the next are for a memory limit of 1 MiB.
static size_t steep(size_t bits) { return bits * bits * bits * bits; }

static void size(const uint8_t *data) {
  kept = malloc(steep(differing_bits(data, 12)) / 62); // BUG
  free(kept);
}

// Neither block is near the limit.
static void heap(const uint8_t *data) {
  void *volatile first = malloc(steep(differing_bits(data, 6)) / 8);
  kept = malloc(steep(differing_bits(data + 6, 6)) / 8); // BUG
  free(kept);
  free(first);
}

// The block fits exactly until its size wraps.
static void length(const uint8_t *data) {
  volatile size_t len = differing_bits(data, 34);
  kept = malloc((uint8_t)len);
  memset(kept, 1, len); // BUG
  free(kept);
}

__attribute__((noinline)) static void descend(size_t levels) {
  volatile char *frame = alloca(stack_size / 256);
  if (levels) descend(levels - 1);
  frame[0] = 0;
}

static void depth(const uint8_t *data) { descend(differing_bits(data, 34)); }

static unsigned is_lucky(const uint8_t *data) {
  uint32_t hash = 1;
  for (unsigned at = 0; at < 40; at++) hash = (hash ^ hash >> 15 ^ data[at]) * 2654435761u;
  return hash >> 25 == 5;
}

__attribute__((noinline)) static void peek(uint8_t *safe, uint8_t *other, unsigned takes_other) {
  uint8_t *volatile both[2] = {safe, other};
  sink = *both[takes_other]; // BUG
}

// By the luck of three parts of the input, an object is freed, fetched again, and used.
static void lifetime(const uint8_t *data) {
  static uint8_t *volatile objects[2];
  unsigned frees = is_lucky(data), fetches = is_lucky(data + 44), uses = is_lucky(data + 88);
  uint8_t *first = objects[0] = calloc(1, 1), *second = objects[1] = calloc(1, 1);
  void *volatile early[2] = {NULL, first}, *volatile late[2] = {first, NULL};
  for (volatile unsigned turn = 0; turn < 2; turn++) {
    peek(second, objects[turn & !fetches], uses & turn);
    free(early[frees & !turn]);
  }
  free(late[frees]);
  free(second);
}

// Only an input with exactly so many groups gets past the guard and overflows.
static void stretch(const uint8_t *data, size_t size) {
  enum { MOST = 20011 };
  static volatile uint8_t by_groups[MOST];
  unsigned groups = 0;
  while (size >= 3 && !memcmp(data, "ab;", 3)) groups++, data += 3, size -= 3;
  by_groups[groups % (MOST + 1)] = 1; // BUG
}

// No bug: the guard lets the index come to the last byte.
static void guarded(const uint8_t *data) {
  volatile uint8_t *row = malloc(200);
  if (data[17] < 200) row[data[17]] = 1; // guarded
  free((void *)row);
}

static const struct {
  const char *name;
  void (*run)(const uint8_t *data);
} puzzles[] = {{"sum", sum},       {"climb", climb}, {"size", size},         {"heap", heap},
               {"length", length}, {"depth", depth}, {"lifetime", lifetime}, {"guarded", guarded}};

static void (*chosen)(const uint8_t *data);

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  stack_size = limit.rlim_cur < 1 << 30 ? limit.rlim_cur : 1 << 30;
  for (size_t at = 0; at < sizeof puzzles / sizeof *puzzles; at++)
    if (!strcmp(getenv("PUZZLE"), puzzles[at].name)) chosen = puzzles[at].run;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!chosen) stretch(data, size);
  else if (size == 128) chosen(data);
  return 0;
}
