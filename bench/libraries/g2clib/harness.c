/* The input is a GRIB2 message; unpack its first fields. The library is told no size, so its
 * caller checks that the sections fill the message. */
#include "../capped.h"
#include <stdint.h>
#include <string.h>
#include "grib2.h"

/* JPEG 2000 is left out. */
g2int jpcunpack(unsigned char *in, g2int size, g2int *template, g2int count, g2float *out) { return 1; }

static size_t length(const uint8_t *at) { return (size_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3]; }

static int is_whole(const uint8_t *data, size_t size) {
  if (size < 41 || memcmp(data, "GRIB", 4) || length(data + 12) != size) return 0;
  size_t at = 16;
  while (at < size - 4 && length(data + at) >= 5) at += length(data + at);
  return at == size - 4 && !memcmp(data + at, "7777", 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  g2int indicator[3], identification[13], fields, locals;
  if (!is_whole(data, size)) return 0;
  if (g2_info((unsigned char *)data, indicator, identification, &fields, &locals)) return 0;
  for (g2int number = 1; number <= fields && number <= 4; number++) {
    gribfield *field = NULL;
    g2_getfld((unsigned char *)data, number, 1, 1, &field);
    if (field) g2_free(field);
  }
  return 0;
}
