// A main that hands a callback to the fuzzer, with state in its own frame.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

extern "C" int LLVMFuzzerRunDriver(int *count, char ***arguments, int (*callback)(const uint8_t *, size_t));

struct State {
  int runs = 0;
  char *latest = nullptr;
  char *table = nullptr;
};

static State *state;

static int callback(const uint8_t *data, size_t size) {
  if (std::getenv("ONLY_ONCE") && state->runs++ != 0) std::abort();
  // Only the frame of main points to it, and that is no leak.
  std::free(state->latest);
  state->latest = static_cast<char *>(std::malloc(8));
  FuzzedDataProvider provider(data, size);
  if (provider.ConsumeIntegral<uint8_t>() == 'k') state->table[provider.ConsumeIntegral<uint8_t>() % 20] = 1; // overflow
  return 0;
}

int main(int count, char **arguments) {
  State own;
  own.table = static_cast<char *>(std::malloc(16));
  state = &own;
  return LLVMFuzzerRunDriver(&count, &arguments, callback);
}
