// Runs the case that a file names or, with no argument, lists the cases.
#include "case.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    for (struct test_case *c = all_cases; c; c = c->next)
      printf("%s %s %s %s\n", c->file, c->name, c->stock_kind, c->our_kind);
    return 0;
  }
  FILE *file = fopen(argv[1], "r");
  check(file != NULL);
  uint8_t name[128];
  size_t size = fread(name, 1, sizeof name, file);
  fclose(file);
  return LLVMFuzzerTestOneInput(name, size);
}
