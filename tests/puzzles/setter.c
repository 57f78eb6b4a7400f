// Every input passes the faulty line. What it depends on is set at the top of one ladder of 97, and each of the
// others sets something else.
#include "puzzle.h"

static volatile int top;
static volatile char room[8];

#define SCRAMBLED(at) ((uint8_t)((data[at] * 2654435761u) >> 7 ^ (data[at] * 40503u) >> 5))
#define RUNG(at, byte) (SCRAMBLED(at) == (uint8_t)(((byte) * 2654435761u) >> 7 ^ ((byte) * 40503u) >> 5))

struct state { int used; };

#define DECOY(n) static void decoy_##n(const uint8_t *data, struct state *state) { \
    if (RUNG(1, 77) && RUNG(2, 141) && RUNG(3, 203) && RUNG(4, 45)) top = n; }
#define ENTRY(n) decoy_##n,
#define EIGHT(EACH, n) EACH(n##0) EACH(n##1) EACH(n##2) EACH(n##3) EACH(n##4) EACH(n##5) EACH(n##6) EACH(n##7)
#define HALF(EACH, n) EIGHT(EACH, n##0) EIGHT(EACH, n##1) EIGHT(EACH, n##2) EIGHT(EACH, n##3) EIGHT(EACH, n##4) EIGHT(EACH, n##5)

HALF(DECOY, 1)
HALF(DECOY, 2)

static void climb(const uint8_t *data, struct state *state) {
  if (RUNG(1, 19) && RUNG(2, 230) && RUNG(3, 111) && RUNG(4, 162)) state->used = 8;
}

static void (*const commands[])(const uint8_t *, struct state *) = {HALF(ENTRY, 1) climb, HALF(ENTRY, 2)};

static void finish(struct state *state) {
  room[state->used] = 0; // BUG
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct state state = {0};
  if (size == 8 && data[0] < 97) commands[data[0]](data, &state);
  finish(&state);
  return 0;
}
