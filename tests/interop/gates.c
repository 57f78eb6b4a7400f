/* A program with something for each fuzzer to find, and for neither. */
#include <stdio.h>
#include <stdlib.h>

#include "secret.h"

static volatile int sink;

static int parse(const uint8_t *data, size_t size) {
  static int runs;
  if (runs++ != 0) abort();
  if (size >= 12 && memcmp(data, "only by trace", 12) == 0) sink = 1;
  if (is_secret(data, size, "seed")) sink = 2;
  if (is_secret(data, size, "hang"))
    for (;;) sink = 3;
  /* It takes a sanitizer to see this one. */
  volatile char *table = malloc(16);
  if (size >= 9 && is_secret(data, size, "near")) table[data[8] % 20] = 1;
  free((void *)table);
  return 0;
}

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return parse(data, size); }
#else
int main(int count, char **arguments) {
  uint8_t data[64];
  FILE *file = count > 1 ? fopen(arguments[1], "rb") : stdin;
  return parse(data, fread(data, 1, sizeof data, file));
}
#endif
