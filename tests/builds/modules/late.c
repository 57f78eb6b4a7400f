/* Only some inputs load the plugin, whose name is nowhere in the program. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size < 4 || memcmp(data, "load", 4))
    return 0;
  char name[64];
  snprintf(name, sizeof name, "plugins/%s.%s", "parse", "so");
  void *handle = dlopen(name, RTLD_NOW);
  ((int (*)(const char *, size_t))dlsym(handle, "parse"))(data + 4, size < 12 ? size - 4 : 8);
  return dlclose(handle);
}
