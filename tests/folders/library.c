// What several harnesses share.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

char *open_codec(void) { return calloc(4, 1); }

void close_codec(char *codec) { free(codec); }

void decode(char *codec, const uint8_t *data, size_t size) {
  if (size > 0 && data[0] == 'D') codec[4] = 1;
}

void encode(char *codec, const uint8_t *data, size_t size) {
  memcpy(codec, data, size < 4 ? size : 4);
}
