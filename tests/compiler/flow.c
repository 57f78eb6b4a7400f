/* Every kind of control flow. With the argument "abba", the stores marked "runs" run, and no other. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void print_counters(void);

static jmp_buf escape;
static int *seen;

static void scopes(const char *text) {
  for (int i = 0; text[i]; i++) {
    char copy[2] = {text[i], 0};
    if (*copy == 'a') {
      int slot = strlen(copy);
      seen[slot]++; /* runs */
      continue;
    }
    if (*copy == 'z') {
      seen[2]++; /* never */
      break;
    }
    seen[3]++; /* runs */
  }
  seen[4]++; /* runs */
}

static int cases(char letter) {
  switch (letter) {
  case 'a':
  case 'A':
    seen[5]++; /* runs */
    __attribute__((fallthrough));
  case 'b':
    seen[6]++; /* runs */
    break;
  case 'c':
    seen[7]++; /* never */
    return 1;
  }
  return letter > 'a' && letter < 'y' ? 2 : 3;
}

static void threaded(const char *text) {
  static const void *const next[] = {&&end, &&letter};
  goto *next[*text != 0];
letter:
  seen[8]++; /* runs */
  goto *next[*++text != 0];
end:
  seen[9]++; /* runs */
}

static void endless(void) {
  for (;;)
    if (++seen[10] == 300) /* runs */
      longjmp(escape, 1);
}

void unused(void) {
  seen[11]++; /* never */
}

int main(int argc, char **argv) {
  seen = calloc(16, sizeof *seen);
  const char *text = argv[argc - 1];
  int sum = 0;
  scopes(text);
  threaded(text);
  if (!strcmp(text, "keyword") || !memcmp(text, "\x89PN", 3))
    seen[12]++; /* never */
  while (*text && sum < 100)
    sum += cases(*text++);
  if (!setjmp(escape))
    endless();
  printf("%d\n", seen[1] + seen[3] + seen[8]);
  free(seen);
  print_counters();
}
