/* Corners of C and of GNU C, each of which a pass could break. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void print_counters(void);

int tentative;
static _Thread_local int per_thread = 1;
static int constructed;

__attribute__((constructor(200))) static void construct(void) { constructed = 2; }
__attribute__((naked)) static int bare(void) { __asm__("movl $3, %eax\nret"); }
__attribute__((weak)) int overridable(void) { return 4; }
int aliased(void) __attribute__((alias("overridable")));
__attribute__((optnone, noinline)) static int as_written(int value) { return value > 0 ? 5 : 0; }
int renamed(void) __asm__("another_name");
int renamed(void) { return __builtin_annotation(6, "note"); }

static int count_down(int steps) {
  if (steps == 0)
    return 7;
  __attribute__((musttail)) return count_down(steps - 1);
}

static int jump(void) {
  __asm__ goto("jmp %l0" : : : : taken);
  return 0;
taken:
  return 8;
}

static int sum(int count, ...) {
  int values[count], total = 0;
  va_list list;
  va_start(list, count);
  for (int i = 0; i < count; i++)
    total += values[i] = va_arg(list, int);
  va_end(list);
  return total;
}

static void release(char **text) { free(*text); }

static int wide(__int128 value) {
  switch (value) {
  case 1 ... 1000:
    return 9;
  case (__int128)1 << 100:
    return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  __attribute__((cleanup(release))) char *copy = strdup(argv[argc - 1]);
  char buffer[16];
  snprintf(buffer, sizeof buffer, "%d", toupper(*copy) + (int)read(0, buffer, argc - 2));
  putchar('>');
  printf("%d\n", sum(11, tentative, per_thread, constructed, bare(), aliased(), as_written(argc), renamed(),
                     count_down(10), jump(), wide(argc), atoi(buffer)));
  print_counters();
}
