/* Most inputs copy gigabytes while taking few edges. The file that LOG names gets an S when that starts, and an
   E when it ends. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char from[1 << 20], to[1 << 20];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  int log = open(getenv("LOG"), O_WRONLY | O_APPEND);
  if (write(log, "S", 1) != 1) abort();
  for (int row = 0; row < 8000; row++) {
    memcpy(to, from, sizeof to - (data[0] & 1));
    __asm__ volatile("" : : "r"(to), "r"(from) : "memory");
  }
  if (write(log, "E", 1) != 1) abort();
  close(log);
  return 0;
}
