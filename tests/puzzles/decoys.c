// One ladder of 97 ends in a bug. Each rung takes guessing, since a byte is scrambled before it is compared.
#include "puzzle.h"

static volatile int top;

#define SCRAMBLED(at) ((uint8_t)((data[at] * 2654435761u) >> 7 ^ (data[at] * 40503u) >> 5))
#define RUNG(at, byte) (SCRAMBLED(at) == (uint8_t)(((byte) * 2654435761u) >> 7 ^ ((byte) * 40503u) >> 5))
#define LADDER (RUNG(1, 77) && RUNG(2, 141) && RUNG(3, 203) && RUNG(4, 45))

#define DECOY(n) case n: if (LADDER) top = n; break;
#define DECOYS_4(n) DECOY(n) DECOY(n + 1) DECOY(n + 2) DECOY(n + 3)
#define DECOYS_16(n) DECOYS_4(n) DECOYS_4(n + 4) DECOYS_4(n + 8) DECOYS_4(n + 12)

static void fail(void) {
  abort(); // BUG
}

static void climb(const uint8_t *data) {
  // The top is not guarded.
  if (RUNG(1, 19) && RUNG(2, 230) && RUNG(3, 111) && RUNG(4, 162))
    fail(); // calls fail
}

static void spare(void) { top = 0; }
void (*volatile hook)(void) = spare;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 8) return 0;
  switch (data[0]) {
    DECOYS_16(0) DECOYS_16(16) DECOYS_16(32)
  case 48:
    climb(data); // calls climb
    break;
    DECOYS_16(49) DECOYS_16(65) DECOYS_16(81)
  }
#if 0
  top = 1; // compiled out
#endif
  return 0;
}
