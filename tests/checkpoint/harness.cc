// A large object on the stack is constructed after a copy of the input, and an exception may pass its frame.
#include <string>

#include "library.h"

struct Decoder {
  Interpreter interpreter;
  char table[200000] = {};

  Decoder() { interpreter_init(&interpreter); }
  ~Decoder() { interpreter_close(&interpreter); }

  __attribute__((noinline)) void decode(const std::string &text) {
    if (table[100000]++) abort();
    if (text[0] == 't') throw text.size();
    if (text[0] == 's') table[sizeof table - 2 + text.size()] = 1;
    interpreter_run(&interpreter, text.c_str());
  }
};

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  std::string text(reinterpret_cast<const char *>(data), size);
  Decoder decoder;
  try {
    decoder.decode(text);
  } catch (size_t) {
  }
  return 0;
}
