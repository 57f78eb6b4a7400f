// A tool that needs its licence before it looks at its input.
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **values) {
  if (getenv("UNLICENSED")) {
    fputs("no licence\n", stderr);
    return 2;
  }
  FILE *file = fopen(values[1], "rb");
  char *buffer = malloc(8);
  if (fgetc(file) == 'B')
    fread(buffer, 1, 64, file);
  free(buffer);
  return fclose(file);
}
