/* One bug for each sanitizer, and ways to excuse them. The argument chooses one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if !__has_feature(address_sanitizer)
#define ASAN_POISON_MEMORY_REGION(address, size)
#else
#include <sanitizer/asan_interface.h>
#endif

#if __has_feature(address_sanitizer) && __has_feature(memory_sanitizer)
#error "no build has both"
#endif

__attribute__((noinline)) int overflow(volatile char *bytes) { return bytes[8]; }

__attribute__((noinline, no_sanitize("address"))) int excused(volatile char *bytes) { return bytes[8]; }

int main(int argc, char **argv) {
  const char *bug = argv[argc - 1];
  char *bytes = malloc(8);
  volatile int big = INT_MAX;
  if (!strcmp(bug, "overflow"))
    overflow(bytes);
  if (!strcmp(bug, "excused"))
    excused(bytes);
  if (!strcmp(bug, "pool")) {
    ASAN_POISON_MEMORY_REGION(bytes, 8);
    *(volatile char *)bytes = 0;
  }
  if (!strcmp(bug, "signed"))
    big += argc;
  if (!strcmp(bug, "uninitialized") && *(volatile char *)bytes)
    puts("set");
  free(bytes);
  puts("went on");
}
