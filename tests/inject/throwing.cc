// One failed `new` leaks, one is handled, and one is caught by nobody.
#include <cstddef>
#include <cstdint>
#include <new>

static char *volatile escape;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *, size_t) {
  delete[] (escape = new char[8]);
  delete[] (escape = new (std::nothrow) char[16]);
  try {
    char *first = escape = new char[24]; // BUG leak
    escape = nullptr;
    char *second = escape = new char[32]; // FAILS
    delete[] second;
    delete[] first;
  } catch (const std::bad_alloc &) {
  }
  return 0;
}
