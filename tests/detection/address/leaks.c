// A block is leaked when nothing that the program can still reach points into it.
#include "../case.h"

#include <sanitizer/lsan_interface.h>

struct link {
  struct link *next;
  char *payload;
};

static struct link *new_link(struct link *next) {
  struct link *link = (struct link *)block(sizeof *link);
  *link = (struct link){next, text("payload")};
  return link;
}

// A stale copy of a pointer on the stack would keep its block alive.
#define LEAKS(name)                 \
  NOINLINE static void name(void);  \
  BAD(name, LEAK) {                 \
    name();                         \
    fill_own_frames(8);             \
  }                                 \
  static void name(void)

LEAKS(leak_dropped_pointer) { block(40); }
LEAKS(leak_from_strdup) { hide(strdup(hide("copy"))); }
LEAKS(leak_large_block) { hide_pointer(malloc(1 << 20)); }

LEAKS(leak_member_of_freed_owner) { free(hide(new_link(NULL))); }

LEAKS(leak_cycle) {
  struct link *first = new_link(NULL);
  hide(first)->next = new_link(first);
}

LEAKS(leak_overwritten_global) {
  static char *volatile current;
  current = block(10);
  current = block(20);
  free(current);
}

// As many blocks are freed as allocated, so counting them is not enough.
static char *volatile allocated_at_start;
__attribute__((constructor)) static void allocate_at_start(void) { allocated_at_start = block(30); }

LEAKS(leak_beside_a_free_of_an_older_block) {
  free(allocated_at_start);
  allocated_at_start = NULL;
  block(30);
}

GOOD(reachable_cache) {
  static struct link *volatile cache;
  for (int i = 0; i < 20; i++)
    cache = new_link(cache);
}

GOOD(held_by_interior_pointer) {
  static char *volatile middle;
  if (!middle)
    middle = block(100) + 60;
}

GOOD(held_by_thread_local) {
  static _Thread_local char *volatile scratch;
  if (!scratch)
    scratch = block(64);
}

static struct link *volatile older_block;
__attribute__((constructor)) static void allocate_older_block(void) { older_block = new_link(NULL); }

GOOD(held_by_block_from_start_up) { older_block->next = new_link(older_block->next); }

GOOD(held_by_libc) { check(setenv("ASIAGO_DETECTION_CASE", hide("a value that libc copies"), 1) == 0); }

GOOD(leak_ignored_on_request) { __lsan_ignore_object(block(50)); }

GOOD(leak_while_disabled) {
  __lsan_disable();
  block(50);
  __lsan_enable();
}
