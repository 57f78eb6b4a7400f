// Functions inside functions, which lcov 2 cannot tell from the lines around them.
#include <cstdlib>
#include <functional>

#include "secret.h"

static volatile int sink;
static std::function<int(int)> later;

static int unused(int value) {
  auto inner = [](int other) { // unused
    return other + 1;
  };
  return inner(value);
}

static void use_after_free() {
  int *volatile block = static_cast<int *>(malloc(4)); // allocated
  free(block);                                         // freed
  if (*block) sink = 1;                                // used
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  later = [](int value) { return value > 3 ? sink : 2; }; // entry
  later = [](int value) {
    if (value == 7) sink = 1; // never
    return value;
  };
  auto called = [](size_t value) {
    return value / 2; // called
  };
  struct Local {
    static int method(int value) {
      return value * 3;
    }
  };
  if (is_secret(data, size, "never")) sink = unused(sink) + Local::method(sink);
  if (is_secret(data, size, "free")) use_after_free();
  if (is_secret(data, size, "shift")) sink = 1 << (size + 32);
  if (is_secret(data, size, "abort")) abort();
  sink = called(size);
  return 0;
}
