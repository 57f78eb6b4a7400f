// A bug behind two tables of functions, which two distant bytes of a long input choose from.
#include "puzzle.h"

typedef void Handler(const uint8_t *data);

static volatile int ignored;

static void ignore(const uint8_t *data) { ignored = data[0]; }

static void store(const uint8_t *data) {
  if (data[3001] > 200) abort(); // BUG
}

static Handler *commands[256] = {[0 ... 172] = ignore, store, [174 ... 255] = ignore};

static void command(const uint8_t *data) { commands[data[3000]](data); }

static Handler *sections[256] = {[0 ... 90] = ignore, command, [92 ... 255] = ignore};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 4096) sections[data[1234]](data);
  return 0;
}
