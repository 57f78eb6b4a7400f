// Refuses to start as the taint variant, which it knows by the name of the file that is mapped.
#include <stdio.h>

#include "puzzle.h"

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  char line[4096];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps))
    if (strstr(line, "/taint")) exit(3);
  fclose(maps);
  return 0;
}

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 3 && data[3] == 7) sink = 1;
  return 0;
}
