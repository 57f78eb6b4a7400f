/* Bugs in code that has no effect, which -O2 deletes. The argument chooses one. */
#include <stdlib.h>
#include <string.h>

static char *kept;
static const char table[4] = "abc";

static int *escaping(void) {
  int local = 1;
  int *pointer = &local;
  return pointer;
}

static int forever(int depth) { return forever(depth + 1); }

static void run(const char *bug) {
  char local[4];
  char *heap = malloc(4);
  int past = 4, unused;
  memset(heap, 'x', 4);
  if (!strcmp(bug, "heap"))
    heap[past] = 0;
  if (!strcmp(bug, "stack"))
    local[past] = 0;
  if (!strcmp(bug, "global"))
    unused = table[past];
  if (!strcmp(bug, "strlen"))
    unused = strlen(heap);
  if (!strcmp(bug, "null"))
    unused = *(int *)(size_t)(past - 4);
  if (!strcmp(bug, "return"))
    unused = *escaping();
  if (!strcmp(bug, "recursion"))
    forever(0);
  if (!strcmp(bug, "leak"))
    for (int i = 0; i < 10; i++)
      unused = malloc(8) != 0;
  if (!strcmp(bug, "none"))
    kept = malloc(8);
  free(heap);
  if (!strcmp(bug, "freed"))
    heap[0] = 0;
  if (!strcmp(bug, "twice"))
    free(heap);
}

int main(int argc, char **argv) { run(argv[argc - 1]); }
