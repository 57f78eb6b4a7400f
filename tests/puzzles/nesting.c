// A language of blocks. Only one way of nesting them fails, and nothing shows how close an input is to it.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *at, *end;
static bool is_fatal[01000];

static bool accept(const char *word) {
  size_t length = strlen(word);
  while (at < end && *at == ' ')
    at++;
  if ((size_t)(end - at) < length || memcmp(at, word, length))
    return false;
  at += length;
  return true;
}

static bool has_met;

// `around` has three bits for each of the blocks that this lies in.
static bool statements(unsigned around) {
  has_met |= is_fatal[around &= 0777];
  for (;;) {
    if (accept("if")) {
      if (!accept("ready") || !accept("then") || !statements(around * 8 + 1) || !accept("end") || !accept("if"))
        return false;
    } else if (accept("while")) {
      if (!accept("busy") || !accept("do") || !statements(around * 8 + 2) || !accept("done") || !accept("again"))
        return false;
    } else if (accept("try")) {
      if (!accept("hard") || !statements(around * 8 + 3) || !accept("catch") || !accept("all"))
        return false;
    } else if (accept("with")) {
      if (!accept("lock") || !accept("held") || !statements(around * 8 + 4) || !accept("let") || !accept("go"))
        return false;
    } else if (!accept("print") && !accept("sleep")) {
      return true;
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  at = (const char *)data, end = at + size;
  is_fatal[0314] = true;
  if (statements(0) & has_met)
    abort(); // BUG
  return 0;
}
