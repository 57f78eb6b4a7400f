// Defines a variable that its library or plugin defines too, and has a bug behind that.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int settings[2] = {2};
volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#ifdef PLUGIN
  if (size && data[0] == 'P')
    dlopen(PLUGIN, RTLD_NOW);
#endif
  if (size && data[0] == 'B')
    sink = data[size];
  return 0;
}
