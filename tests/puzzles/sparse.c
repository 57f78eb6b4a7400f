// A long input of which a few scattered bytes are read. They set how often loops run, which flips no branch.
#include "puzzle.h"

static volatile unsigned sink;

#define LOOP(at) \
  for (unsigned count = 0; count * count <= 251u * (data[at] ^ data[at + 4000]); count++) sink++;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 1 << 15) return 0;
  LOOP(1000) LOOP(3500) LOOP(8000) LOOP(13000) LOOP(19000) LOOP(26000)
  return 0;
}
