// Uninitialized values in the program's own code.
#include "../case.h"

#include <alloca.h>
#include <sanitizer/msan_interface.h>
#include <setjmp.h>
#include <stdarg.h>

struct padded {
  char tag;
  long value;
};
struct large {
  long words[12];
};

static char *fresh(size_t size) { return hide((char *)malloc(size)); }

BAD(fresh_block, UNINITIALIZED) { keep(fresh(10)[9]); }
BAD(fresh_large_block, UNINITIALIZED) { keep(fresh(3 << 20)[2 << 20]); }
BAD(end_of_large_block, UNINITIALIZED) { keep(fresh((9 << 20) + 5)[(9 << 20) + 4]); }

BAD(beside_a_write_to_large_block, UNINITIALIZED) {
  char *bytes = fresh(9 << 20);
  bytes[5 << 20] = 1;
  keep(hide(bytes)[(5 << 20) + 1]);
}

BAD(fresh_aligned_block, UNINITIALIZED) { keep(hide((char *)aligned_alloc(64, 64))[0]); }
BAD(tail_added_by_realloc, UNINITIALIZED) { keep(hide((char *)realloc(block(8), 100))[8]); }
BAD(head_kept_by_realloc, UNINITIALIZED) { keep(hide((char *)realloc(fresh(8), 100))[7]); }
BAD(freed_block, UNINITIALIZED) { keep(freed_text("long enough to have a middle")[20]); }

BAD(local_array, UNINITIALIZED) {
  int values[4];
  hide_pointer(values);
  keep(values[opaque(2)]);
}

BAD(alloca_block, UNINITIALIZED) { keep(hide((char *)alloca(opaque(20)))[3]); }

BAD(decides_a_branch, UNINITIALIZED) {
  if (fresh(1)[0] > 5)
    keep(1);
}

BAD(used_as_index, UNINITIALIZED) { keep(block(256)[(unsigned char)fresh(1)[0]]); }

BAD(one_bit_of_a_byte, UNINITIALIZED) {
  char *flags = fresh(1);
  *flags |= 0x7f;
  keep(*hide(flags) & 0x80);
}

BAD(carried_by_memcpy, UNINITIALIZED) { keep(hide((char *)memcpy(block(300), fresh(300), opaque(300)))[299]); }

BAD(carried_by_overlapping_memmove, UNINITIALIZED) {
  char *bytes = fresh(40);
  memset(bytes + 1, 0, opaque(39));
  memmove(bytes + 5, bytes, opaque(30));
  keep(hide(bytes)[5]);
}

BAD(carried_into_a_global, UNINITIALIZED) {
  static char saved[8];
  memcpy(hide(saved), fresh(8), opaque(8));
  keep(hide(saved)[1]);
}

NOINLINE static long word_of(struct large copy) { return hide(copy.words)[11]; }

BAD(carried_by_struct_argument, UNINITIALIZED) { keep(word_of(*(struct large *)fresh(sizeof(struct large)))); }

NOINLINE static long sum(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  long total = 0;
  while (count--)
    total += va_arg(arguments, long);
  va_end(arguments);
  return total;
}

BAD(poisoned_on_request, UNINITIALIZED) {
  char *bytes = block(16);
  __msan_poison(bytes + 4, 4);
  keep(bytes[7]);
}

BAD(checked_on_request, UNINITIALIZED) { __msan_check_mem_is_initialized(fresh(3), 3); }

GOOD(zeroed_blocks) {
  free(fresh(5000));
  keep(hide((char *)calloc(5000, 1))[4999] + hide((char *)calloc(3 << 20, 1))[2 << 20]);
}

GOOD(realloc_keeps_what_was_written) {
  char *bytes = block(1);
  for (size_t size = 2; size < 8 << 20; size *= 4)
    keep((bytes = hide((char *)realloc(bytes, size)))[0]);
}

GOOD(copied_but_never_used) {
  struct padded *from = (struct padded *)fresh(sizeof *from), to;
  from->tag = 1;
  from->value = 2;
  memcpy(&to, hide(from), opaque(sizeof to));
  keep(hide(&to)->tag + to.value);
}

GOOD(masked_off) { keep(fresh(1)[0] & opaque(0)); }
GOOD(variable_arguments) { check(sum(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, opaque(9)) == 45); }

GOOD(unpoisoned_on_request) {
  char *bytes = fresh(16);
  check(__msan_test_shadow(bytes, 16) == 0);
  __msan_unpoison(bytes, 8);
  check(__msan_test_shadow(bytes, 16) == 8 && __msan_test_shadow(bytes, 8) == -1);
  keep(bytes[7]);
}

GOOD(jump_out_of_frames) {
  jmp_buf landing;
  if (!setjmp(landing))
    longjmp(landing, 1);
  keep(sum(1, 1L));
}
