// Aborts the first time that it ever runs, which leaves the file MARKER behind, so nothing shows that again.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (getenv("ALWAYS_ABORT") || open(getenv("MARKER"), O_CREAT | O_EXCL, 0600) >= 0) abort(); // BUG abort
  return 0;
}
