/* The input is a compressed frame, in the present format or an earlier one. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include "zstd.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  enum { ROOM = 4096 };
  void *out = malloc(ROOM);
  ZSTD_decompress(out, ROOM, data, size);
  free(out);
  return 0;
}
