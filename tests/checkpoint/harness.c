/* Guards and a copy come before the set-up, and between its parts. */
#include "library.h"

static char *volatile banner;
static char image[64];

static int run(const uint8_t *data, size_t size) {
  Interpreter interpreter;
  char *text;
  if (!banner) banner = strdup("once");
#ifdef LEAKS_AT_GUARD
  char *volatile lost = strdup(banner);
#endif
  if (size < 2 || size > 60) return 0;
#ifdef SET_UP_READS_INPUT
  memcpy(image, data, size);
#endif
  for (size_t at = 0; at < size; at++)
    if (data[at] > 127) return -1;
  text = malloc(size + 1);
  memcpy(text, data, size);
  text[size + (data[0] == 'b')] = 0;
  if (data[0] == 'e') return 0;
  if (data[0] == 'f') {
    free(text);
    return 0;
  }
  interpreter_init(&interpreter);
  if (!interpreter.symbols || image[0] == 'i') {
    free(text);
    abort();
  }
  interpreter_run(&interpreter, text);
  interpreter_close(&interpreter);
  free(text);
#ifdef LEAKS_AT_GUARD
  free(lost);
#endif
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return run(data, size); }
