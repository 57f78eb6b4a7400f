// A program with main, which reads the file of --input=FILE or else standard input.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1] + strlen("--input="), "rb") : stdin;
  unsigned char header[5];
  if (!file || fread(header, 1, sizeof header, file) != sizeof header) return 1;
  if (memcmp(header, "WHEY", 4) != 0) return 1;
  volatile char *counts = calloc(250, 1);
  counts[header[4]] = 1; // BUG index
  free((char *)counts);
  return 0;
}
