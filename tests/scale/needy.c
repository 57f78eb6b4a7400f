// Ends before it reads its input unless it can read the file in NEEDS and write the one in LOGS, where those are
// set. It reads only the file that its argument names.
#include <stdio.h>
#include <stdlib.h>

static void need(const char *variable, const char *mode) {
  const char *path = getenv(variable);
  FILE *file = path ? fopen(path, mode) : NULL;
  if (file) fclose(file);
  if (file || !path) return;
  fprintf(stderr, "cannot open %s\n", path);
  exit(3);
}

int main(int argc, char **argv) {
  need("NEEDS", "r");
  need("LOGS", "w");
  FILE *input = argc > 1 ? fopen(argv[1], "r") : NULL;
  if (!input) return 1;
  if (fgetc(input) == 'a') puts("a");
  return fclose(input);
}
