// Reads only files that end in .cfg, never frees its buffer, and overflows on "bug!".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *load(const char *name) {
  char *text = calloc(64, 1);
  FILE *file = fopen(name, "rb");
  fread(text, 1, 63, file);
  fclose(file);
  return text;
}

static void check(const char *name) {
  char *text = load(name);
  if (!memcmp(text, "bug!", 4))
    text[64] = 1;
}

int main(int count, char **arguments) {
  const char *dot = strrchr(arguments[1], '.');
  if (!dot || strcmp(dot, ".cfg"))
    return 2;
  check(arguments[1]);
  volatile char wipe[4096] = {0};
  return wipe[count];
}
