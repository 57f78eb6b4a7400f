/* A persistent harness for AFL++. With FROM_FILE, one that only defers its start. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "secret.h"

__AFL_FUZZ_INIT()

static volatile int sink;
static void *volatile block;
static int global_runs;

static int descend(int depth) {
  volatile char frame[1000];
  frame[0] = (char)depth;
  return depth ? descend(depth - 1) + frame[0] : *(volatile int *)block;
}

static void parse(const unsigned char *data, size_t size, volatile char *table) {
  if (size >= 8 && memcmp(data, "LOOPING", 7) == 0) table[data[7] % 20] = 1; // overflow
  if (is_secret(data, size, "deep")) sink = descend(400);
  if (is_secret(data, size, "leak")) block = malloc(24), block = NULL;
  if (is_secret(data, size, "exit")) exit(3);
}

int main(int count, char **arguments) {
  if (count > 1 && strcmp(arguments[1], "--version") == 0) return 0;
  volatile int local_runs = 0;
  char *table = (char *)malloc(16), *volatile latest = NULL;
  /* It would take ages if set-up were repeated for each input. */
  usleep(20000);
  __AFL_INIT();
#ifdef FROM_FILE
  static unsigned char data[64];
  FILE *file = fopen(arguments[1], "rb");
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);
  {
#else
  unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000)) {
    size_t size = __AFL_FUZZ_TESTCASE_LEN;
#endif
    if (global_runs++ != 0 || local_runs != 0 || data[size] != 0) abort();
    local_runs = 1;
    latest = (char *)malloc(8);
    parse(data, size, table);
    if (getenv("SHOW_SIZE")) printf("%zu bytes\n", size);
  }
  free(latest);
  free(table);
  return 0;
}
