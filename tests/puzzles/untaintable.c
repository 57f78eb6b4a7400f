// Refuses to start as the taint variant, which it knows by its executable's name.
#include <unistd.h>

#include "puzzle.h"

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  char path[4096] = {0};
  if (readlink("/proc/self/exe", path, sizeof path - 1) > 0 && strstr(path, "/taint")) exit(3);
  return 0;
}

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 3 && data[3] == 7) sink = 1;
  return 0;
}
