/* The system's libltdl loads the plugin, and the program itself never calls dlopen. */
#include <ltdl.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  lt_dlinit();
  lt_dlhandle handle = lt_dlopen("plugins/parse.so");
  ((int (*)(const char *, size_t))lt_dlsym(handle, "parse"))(data, size);
  lt_dlclose(handle);
  return lt_dlexit();
}
