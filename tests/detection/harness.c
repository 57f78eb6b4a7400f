#include "case.h"

#include <unistd.h>

struct test_case *all_cases;

// Where clang's runtime misses a case's bug, it must not report the case's blocks as leaks instead.
static void *volatile held[64];
static size_t held_count;
static int holding;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (struct test_case *c = all_cases; c; c = c->next)
    if (strlen(c->name) == size && memcmp(c->name, data, size) == 0) {
      holding = strcmp(c->stock_kind, c->our_kind) != 0;
      c->run();
    }
  return 0;
}

void *hide_pointer(const volatile void *pointer) { return (void *)pointer; }

long opaque(long value) { return value; }

void keep(long value) { (void)value; }

void check(int condition) {
  if (!condition)
    abort();
}

char *block(size_t size) {
  char *bytes = memset(malloc(size), 'x', size);
  if (holding)
    held[held_count++ % 64] = bytes;
  return bytes;
}

char *text(const char *string) { return strcpy(malloc(strlen(string) + 1), string); }

char *freed_text(const char *string) {
  char *copy = text(string);
  char *volatile dangling = copy;
  free(copy);
  return dangling;
}

wchar_t *wide_block(size_t count) { return wmemset((wchar_t *)block(count * sizeof(wchar_t)), L'x', count); }

wchar_t *wide_text(const wchar_t *string) { return wcscpy(wide_block(wcslen(string) + 1), string); }

FILE *stream_of(const char *contents) { return fmemopen((void *)contents, strlen(contents), "r"); }

int pipe_of(const char *contents) {
  int ends[2];
  check(pipe(ends) == 0);
  check(write(ends[1], contents, strlen(contents)) == (ssize_t)strlen(contents));
  close(ends[1]);
  return ends[0];
}

// Unchecked, so that its array lies on the real stack and has no redzones. The memset is still checked,
// and trips over any redzone that an abandoned frame left behind.
__attribute__((no_sanitize("address"))) NOINLINE void fill_own_frames(int depth) {
  char area[1024];
  void *(*volatile fill)(void *, int, size_t) = memset;
  fill(area, depth, sizeof area);
  if (depth > 0)
    fill_own_frames(depth - 1);
  fill(area, 0, sizeof area);
}
