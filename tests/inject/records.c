/* Correct while memory lasts. With -DTOOL it reads standard input. -DFIXED mends the unchecked allocation, and
   -DMOVED only gives it another size. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MOVED
#define ROOM 56
#else
#define ROOM 40
#endif

static void *volatile kept;

__attribute__((noinline)) static void *allocate(size_t size) { return kept = malloc(size); /* FAILS */ }

__attribute__((noinline)) static void unchecked(void) {
  volatile char *first = allocate(ROOM);
  if (!first) return; /* handled */
  volatile char *second = allocate(ROOM);
#ifdef FIXED
  if (second)
#endif
    second[0] = 1; /* BUG null */
  free((void *)second);
  free((void *)first);
}

__attribute__((noinline)) static void freed_twice(void) {
  char *name = kept = strdup("name");
  if (!name) abort();
  void *volatile longer = realloc(name, 100);
  if (!longer) {
    free(name);
    longer = name;
  }
  free(longer); /* BUG twice */
  kept = NULL;
}

__attribute__((noinline)) static void gives_up(void) {
  if (!(kept = calloc(3, 8))) exit(1);
  free(kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  gives_up();
  if (size > 0 && data[0] == 'U') unchecked();
#ifndef FIXED
  if (size > 0 && data[0] == 'T') freed_twice();
#endif
  return 0;
}

#ifdef TOOL
int main(void) {
  uint8_t data[64];
  size_t size = fread(data, 1, sizeof data, stdin);
  /* An injection that reached the program would hide the bugs. */
  return size < 16 ? LLVMFuzzerTestOneInput(data, size) : 0;
}
#endif
