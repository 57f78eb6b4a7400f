// Use after free (CWE-416), scope and return; double (CWE-415) and invalid free; manual poisoning.
#include "../case.h"

#include <sanitizer/asan_interface.h>

struct node {
  struct node *next;
  void (*visit)(long);
  int references;
};

static struct node *new_node(struct node *next) {
  struct node *node = (struct node *)block(sizeof *node);
  *node = (struct node){next, keep, 1};
  return hide(node);
}

NOINLINE static void release(void *memory) { free(hide_pointer(memory)); }

BAD(freed_read, FREED) { keep(freed_text("gone")[0]); }
BAD(freed_write_last_byte, FREED) { freed_text("a longer string than one granule")[32] = 1; }

BAD(freed_list_walk, FREED) {
  for (struct node *node = new_node(new_node(NULL)); node; node = node->next)
    release(node);
}

BAD(freed_callback, FREED) {
  struct node *node = new_node(NULL);
  release(node);
  node->visit(1);
}

BAD(freed_reference_count, FREED) {
  struct node *node = new_node(NULL);
  for (int owners = 0; owners < 2; owners++)
    if (--hide(node)->references == 0)
      release(node);
}

BAD(freed_by_growing_realloc, FREED) {
  char *old = block(16), *cursor = hide(old + 4);
  hide_pointer(realloc(old, 4096));
  *cursor = 1;
}

BAD(freed_by_shrinking_realloc, FREED) {
  char *old = block(64), *cursor = hide(old);
  hide_pointer(realloc(old, 60));
  keep(*cursor);
}

BAD(freed_by_realloc_to_zero, FREED) {
  char *old = block(8), *cursor = hide(old);
  hide_pointer(realloc(old, 0));
  keep(*cursor);
}

BAD(freed_middle_of_large_block, FREED) {
  char *large = hide((char *)malloc(2 << 20));
  release(large);
  large[1 << 20] = 1;
}

BAD(freed_then_same_size_allocated, FREED) {
  char *stale = freed_text("0123456789");
  for (int i = 0; i < 1000; i++)
    block(11);
  keep(stale[3]);
}

BAD(freed_long_ago, FREED) {
  char *stale = freed_text("quarantined");
  for (int i = 0; i < 100; i++)
    release(malloc(1 << 20));
  for (int i = 0; i < 100; i++)
    block(12);
  keep(stale[0]);
}

BAD(freed_aligned_block, FREED) {
  long *aligned = hide((long *)aligned_alloc(1024, 1024));
  release(aligned);
  aligned[100] = 1;
}

BAD(freed_copy_from_strdup, FREED) {
  char *copy = strdup(hide("duplicate"));
  release(copy);
  keep(copy[2]);
}

BAD(double_free, "double-free") { free(freed_text("twice")); }
BAD(double_free_by_realloc, "double-free") { hide_pointer(realloc(freed_text("twice"), 100)); }

BAD(double_free_after_realloc, "double-free") {
  char *old = block(10), *alias = hide(old);
  hide_pointer(realloc(old, 1000));
  free(alias);
}

BAD(double_free_with_others_between, "double-free") {
  char *first = freed_text("first");
  for (int i = 0; i < 50; i++)
    release(block(6));
  free(first);
}

BAD(double_free_of_shallow_copy, "double-free") {
  struct node *original = new_node(new_node(NULL)), copy = *original;
  release(original->next);
  release(copy.next);
}

BAD(double_free_of_large_block, "double-free") {
  void *large = hide_pointer(malloc(1 << 20));
  release(large);
  release(large);
}

BAD(double_free_of_empty_block, "double-free") {
  void *empty = hide_pointer(malloc(0));
  release(empty);
  release(empty);
}

BAD(free_of_advanced_pointer, "bad-free") { release(text("  padded") + 2); }
BAD(free_of_aligned_interior, "bad-free") { release((char *)calloc(1, 256) + 64); }

BAD(free_of_local, "bad-free") {
  long local[8] = {0};
  release(local + 4);
}

BAD(free_of_global, "bad-free") {
  static long global[8];
  release(global + 4);
}

BAD(scope_block, SCOPE) {
  int *escaped;
  {
    int inner = 1;
    escaped = hide(&inner);
  }
  keep(*escaped);
}

BAD(scope_loop_body, SCOPE) {
  char *last = NULL;
  for (int i = 0; i < opaque(3); i++) {
    char digits[12];
    last = hide(digits);
  }
  last[11] = 0;
}

BAD(scope_large_array, SCOPE) {
  char *escaped = NULL;
  if (opaque(1)) {
    char path[4096];
    escaped = hide(path);
  }
  escaped[2000] = 0;
}

NOINLINE static char *small_local(void) {
  char local[8] = "local";
  return hide(local);
}

NOINLINE static void large_local(long **out) {
  long local[1000];
  *out = hide(local);
}

BAD(returned_read, RETURNED) { keep(small_local()[0]); }

BAD(returned_through_argument, RETURNED) {
  long *escaped;
  large_local(&escaped);
  escaped[900] = 1;
}

BAD(returned_then_called_again, RETURNED) {
  char *first = small_local();
  for (int i = 0; i < 10; i++)
    small_local();
  keep(first[1]);
}

BAD(poisoned_pool_slot, POISONED) {
  char *pool = block(256);
  ASAN_POISON_MEMORY_REGION(pool + 64, 64);
  keep(pool[100]);
}

BAD(poisoned_tail_of_granule, POISONED) {
  char *pool = block(64);
  ASAN_POISON_MEMORY_REGION(pool, 64);
  ASAN_UNPOISON_MEMORY_REGION(pool, 13);
  pool[13] = 1;
}

BAD(poisoned_around_a_hole, POISONED) {
  char *pool = block(512);
  ASAN_POISON_MEMORY_REGION(pool, 512);
  ASAN_UNPOISON_MEMORY_REGION(pool + 128, 32);
  memset(pool + 128, 0, opaque(33));
}

BAD(poisoned_global_arena, POISONED) {
  static _Alignas(8) char arena[128];
  ASAN_POISON_MEMORY_REGION(arena, sizeof arena);
  hide(arena)[8] = 1;
}

GOOD(free_of_null) { release(NULL); }

GOOD(freed_pointer_is_only_compared) {
  char *stale = freed_text("stale"), *fresh = text("fresh");
  check(stale != fresh);
  free(fresh);
}

GOOD(more_freed_than_the_quarantine_holds) {
  for (int i = 0; i < 100; i++) {
    char *large = hide((char *)malloc((4 << 20) + i));
    large[0] = large[(4 << 20) + i - 1] = 1;
    release(large);
  }
}

GOOD(scope_entered_again) {
  for (int i = 0; i < opaque(4); i++) {
    char inner[300];
    memset(hide(inner), i, sizeof inner);
  }
}

GOOD(poisoned_then_unpoisoned) {
  char *pool = block(128);
  ASAN_POISON_MEMORY_REGION(pool, 128);
  check(__asan_address_is_poisoned(pool + 5));
  ASAN_UNPOISON_MEMORY_REGION(pool + 32, 40);
  check(__asan_region_is_poisoned(pool + 32, 40) == NULL);
  check(__asan_region_is_poisoned(pool + 32, 41) == pool + 72);
  memset(pool + 32, 0, opaque(40));
  free(pool);
}

GOOD(poisoned_global_is_restored) {
  static _Alignas(8) char arena[64];
  hide(arena)[0] = 1;
  ASAN_POISON_MEMORY_REGION(arena, sizeof arena);
  ASAN_UNPOISON_MEMORY_REGION(arena, sizeof arena);
  hide(arena)[63] = 1;
}
