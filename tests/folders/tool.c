// A tool that reads the file after `--check`. The first letter of the file chooses a bug.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;
static void *volatile held;

static void overflow(void) {
  char *volatile block = malloc(8);
  block[8] = 1;
  free(block);
}

static void add(int letter) { sink = INT_MAX - 9 + letter; }

static void leak(void) {
  held = malloc(24);
  held = NULL;
}

int main(int count, char **words) {
  if (count < 3 || strcmp(words[1], "--check") != 0) return 2;
  if (count > 3) {
    FILE *settings = fopen(words[3], "r");
    if (!settings) return 2;
    fclose(settings);
  }
  FILE *file = fopen(words[2], "rb");
  if (!file) return 2;
  int letter = fgetc(file);
  fclose(file);
  if (letter == 'O') overflow();
  if (letter == 'A') add(letter);
  if (letter == 'L') leak();
  return 0;
}
