// Bounds of locals, alloca and variable-length arrays (CWE-121, 124, 126, 127), and of globals.
#include "../case.h"

#include <alloca.h>

struct point {
  int x, y, z;
};
struct large {
  long words[6];
};

BAD(stack_write_one_past, STACK) {
  char name[16];
  hide(name)[16] = 0;
}

BAD(stack_write_in_last_granule, STACK) {
  char name[5];
  hide(name)[5] = 0;
}

BAD(stack_index_from_input, STACK) {
  int counts[10] = {0};
  counts[opaque(10)]++;
  hide(counts);
}

BAD(stack_between_two_arrays, STACK) {
  short first[12], second[12];
  hide(second);
  hide(first)[13] = 1;
}

BAD(stack_scalar_as_wider_type, STACK) {
  int narrow = 0;
  *(long *)hide(&narrow) = 1;
}

BAD(stack_struct_as_array, STACK) {
  struct point point = {0};
  hide(&point)[1].x = 1;
}

BAD(stack_two_dimensions, STACK) {
  char grid[3][7];
  hide(grid)[3][0] = 1;
}

NOINLINE static void count_into(long *out, long count) {
  for (long i = 0; i < count; i++)
    out[i] = opaque(i);
}

BAD(stack_overrun_by_callee, STACK) {
  long values[8];
  count_into(values, opaque(9));
}

NOINLINE static void descend(char *outer, int depth) {
  char own[24];
  if (depth == 0)
    outer[24] = 1;
  else
    descend(depth == 20 ? hide(own) : outer, depth - 1);
  hide(own);
}

BAD(stack_frame_far_above, STACK) { descend(NULL, (int)opaque(40)); }

BAD(stack_frame_too_large_for_fake_stack, STACK) {
  char page[100000];
  hide(page)[sizeof page + 100] = 1;
}

BAD(stack_over_aligned, STACK) {
  _Alignas(128) char line[128];
  hide(line)[128] = 1;
}

NOINLINE static long last_word(struct large copy, long index) { return hide(copy.words)[index]; }

BAD(stack_argument_by_value, STACK) { keep(last_word((struct large){{1}}, opaque(6))); }
BAD(stack_compound_literal, STACK) { keep(((int *)hide_pointer((int[]){1, 2, 3}))[3]); }

BAD(stack_read_unterminated, STACK) {
  char tag[4] = {'R', 'I', 'F', 'F'};
  char *cursor = hide(tag);
  while (opaque(*cursor))
    cursor++;
}

BAD(stack_underwrite, STACK_UNDER) {
  char only[32];
  hide(only)[-1] = 0;
}

BAD(stack_underread_pop_from_empty, STACK_UNDER) {
  long operands[4] = {0};
  keep(hide(operands)[opaque(0) - 1]);
}

BAD(stack_underwrite_second_array, STACK) {
  char first[8], second[8];
  hide(first);
  hide(second)[-2] = 0;
}

BAD(alloca_write_past, DYNAMIC) { hide((char *)alloca(opaque(10)))[10] = 1; }
BAD(alloca_write_past_whole_granules, DYNAMIC) { hide((char *)alloca(opaque(64)))[64] = 1; }
BAD(alloca_underread, DYNAMIC) { keep(hide((char *)alloca(opaque(24)))[-1]); }

BAD(alloca_in_loop, DYNAMIC) {
  for (long size = 1; size < opaque(6); size++)
    hide((char *)alloca(size))[size == 5 ? size : 0] = 1;
}

BAD(vla_read_past, DYNAMIC) {
  int values[opaque(7)];
  keep(hide(values)[7]);
}

BAD(vla_underwrite, DYNAMIC) {
  double values[opaque(3)];
  hide(values)[-1] = 1;
}

BAD(vla_two_dimensions, DYNAMIC) {
  long side = opaque(5);
  short grid[side][side];
  hide(&grid[0][0])[side * side] = 1;
}

char zeroed_global[10];
int initialized_global[5] = {1, 2, 3, 4, 5};
static const uint16_t constant_table[6] = {1, 1, 2, 3, 5, 8};
static const char *const names[] = {"red", "green", "blue"};
static char large_global[70000];
static struct point global_point;
static long neighbours[3][2] = {{1}}, after_neighbours[4] = {2};

BAD(global_zeroed, GLOBAL) { hide(zeroed_global)[10] = 1; }
BAD(global_initialized, GLOBAL) { initialized_global[opaque(5)] = 1; }
BAD(global_constant_table, GLOBAL) { keep(constant_table[opaque(6)]); }
BAD(global_table_of_names, GLOBAL) { hide_pointer(hide(names)[3]); }
BAD(global_string_literal, GLOBAL) { keep(hide("literal")[8]); }
BAD(global_far_past_large, GLOBAL) { hide(large_global)[sizeof large_global + 4000] = 1; }
BAD(global_struct, GLOBAL) { hide(&global_point)[1].y = 1; }

BAD(global_inside_function, GLOBAL) {
  static char scratch[33];
  hide(scratch)[33] = 1;
}

// A global has a redzone only after it: this lands in that of the one before.
BAD(global_underread, GLOBAL) {
  hide(neighbours);
  keep(hide(after_neighbours)[-1]);
}

GOOD(stack_arrays_to_their_ends) {
  char odd[13];
  int even[8];
  memset(hide(odd), 1, sizeof odd);
  memset(hide(even), 1, sizeof even);
  keep(hide(odd)[12] + hide(even)[7]);
}

NOINLINE static long sum_down(int depth) {
  int own[3] = {depth, 0, 0};
  return depth == 0 ? 0 : sum_down(depth - 1) + hide(own)[0];
}

GOOD(stack_deep_recursion) { check(sum_down((int)opaque(20000)) == 200010000); }

GOOD(stack_many_calls_in_turn) {
  for (int i = 0; i < 50000; i++)
    check(sum_down((int)opaque(1)) == 1);
}

NOINLINE static void use_alloca(long size) { memset(hide_pointer(alloca(size)), 0, size); }

GOOD(alloca_leaves_no_redzones) {
  use_alloca(opaque(100));
  fill_own_frames(3);
}

GOOD(vla_changes_size_in_loop) {
  for (long size = 200; size > 0; size -= 7) {
    char bytes[opaque(size % 64 + 1)];
    memset(hide(bytes), 0, sizeof bytes);
  }
  fill_own_frames(3);
}

GOOD(globals_to_their_ends) {
  hide(zeroed_global)[9] = 0;
  keep(hide(constant_table)[5] + hide(large_global)[sizeof large_global - 1] + hide("literal")[7]);
}

GOOD(thread_local_array) {
  static _Thread_local char scratch[50];
  memset(hide(scratch), 1, sizeof scratch);
}

__attribute__((no_sanitize("address"))) NOINLINE static long peek(const char *at) { return *at; }

GOOD(function_that_opts_out) {
  char *bytes = block(4);
  keep(peek(bytes + 4));
  free(bytes);
}
