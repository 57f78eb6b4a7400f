/* The input is a MOD, S3M, XM or IT module; load it and play its first frames. */
#include "../capped.h"
#include <stdint.h>
#include "xmp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!size) return 0; /* which the library takes for "unknown" */
  srand(1);
  xmp_context player = xmp_create_context();
  if (!xmp_load_module_from_memory(player, (void *)data, size)) {
    if (!xmp_start_player(player, XMP_MIN_SRATE, 0)) {
      for (int frame = 0; frame < 16 && !xmp_play_frame(player); frame++) {}
      xmp_end_player(player);
    }
    xmp_release_module(player);
  }
  xmp_free_context(player);
  return 0;
}
