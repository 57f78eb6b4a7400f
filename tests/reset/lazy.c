/* Costly lazy set-up, which notes in a file each time that it is done. An input that starts with '!' fails
   only if some earlier input has run in its process. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned table[256];
static volatile int ready;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  if (data[0] == '!' && ready) abort();
  if (!ready) {
    for (unsigned step = 0; step < 1000000; step++) table[step % 256] += step;
    FILE *log = fopen(getenv("SET_UP_LOG"), "a");
    fputc('.', log);
    fclose(log);
    ready = 1;
  }
  return table[data[0]] == 1;
}
