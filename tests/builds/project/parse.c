#include "parse.h"

#include "magic.h"

int parse(const char *text, size_t size) {
  char *copy = malloc(4);
  int result = 0;
  if (size >= 4 && !memcmp(text, MAGIC, 4))
    result = ((volatile char *)copy)[size]; // BUG
  free(copy);
  return result;
}
