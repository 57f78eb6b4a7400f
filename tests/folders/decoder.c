// A harness of library.c. Tests edit copies of it.
#include <stddef.h>
#include <stdint.h>

char *open_codec(void);
void close_codec(char *codec);
void decode(char *codec, const uint8_t *data, size_t size);
void encode(char *codec, const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 4096) return 0;
  char *codec = open_codec();
  decode(codec, data, size);
  close_codec(codec);
  return 0;
}
