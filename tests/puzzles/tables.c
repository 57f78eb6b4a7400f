// A bug behind two tables of functions, which two distant bytes of a long input choose from.
#include "puzzle.h"

typedef void Handler(const uint8_t *data);

static volatile int ignored;

static void ignore(const uint8_t *data) { ignored = data[0]; }

static void store(const uint8_t *data) {
  if (data[3001] > 200) abort(); // BUG
}

static Handler *commands[256] = {[0 ... 172] = ignore, store, [174 ... 255] = ignore};

// Other bytes are looked up beside each call, so only the call tells which one chooses.
static volatile char widths[256];
#define READ_4(at) ignored = widths[data[at]] + widths[data[at + 9]] + widths[data[at + 18]] + widths[data[at + 27]];
#define READ_16(at) READ_4(at) READ_4(at + 40) READ_4(at + 80) READ_4(at + 120)
#define READ_OTHERS READ_16(100) READ_16(300) READ_16(500) READ_16(700)

static void command(const uint8_t *data) {
  READ_OTHERS
  commands[data[3000]](data);
}

static Handler *sections[256] = {[0 ... 90] = ignore, command, [92 ... 255] = ignore};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 4096) return 0;
  READ_OTHERS
  sections[data[1234]](data);
  return 0;
}
