// Heap bounds: overflow (CWE-122), underwrite (124), over-read (126) and under-read (127).
#include "../case.h"

#include <malloc.h>

typedef int four_ints __attribute__((vector_size(16)));
struct record {
  long id;
  char name[20];
  int flags;
};
struct packet {
  unsigned length;
  unsigned char payload[];
};

BAD(heap_write_one_past, HEAP) { block(16)[16] = 0; }
BAD(heap_write_in_last_granule, HEAP) { block(13)[13] = 0; }
BAD(heap_write_short, HEAP) { ((short *)block(6))[3] = 1; }
BAD(heap_write_int_across_end, HEAP) { ((int *)block(10))[2] = 1; }
BAD(heap_write_double, HEAP) { ((double *)block(24))[3] = 1.5; }
BAD(heap_write_vector, HEAP) { ((volatile four_ints *)block(32))[2] = (four_ints){1, 2, 3, 4}; }
BAD(heap_write_long_double, HEAP) { ((volatile long double *)block(16))[1] = 2.5L; }
BAD(heap_write_atomic, HEAP) { __atomic_fetch_add((int *)block(8) + 2, 1, __ATOMIC_SEQ_CST); }

BAD(heap_loop_one_too_far, HEAP) {
  long count = opaque(10);
  int *squares = hide((int *)malloc(count * sizeof(int)));
  for (int i = 0; i <= count; i++)
    squares[i] = i * i;
}

BAD(heap_size_of_pointer, HEAP) {
  struct record *record = (struct record *)block(sizeof record);
  record->name[4] = 'a';
}

BAD(heap_struct_assignment, HEAP) {
  struct record source = {1, "one", 2};
  *(struct record *)block(sizeof source - 4) = *hide(&source);
}

BAD(heap_flexible_array, HEAP) {
  struct packet *packet = (struct packet *)block(sizeof *packet + 5);
  packet->length = 5;
  packet->payload[hide(packet)->length] = 0;
}

BAD(heap_size_wraps, HEAP) {
  uint16_t size = (uint16_t)(opaque(0x4001) * 4);
  ((uint32_t *)block(size))[1] = 7;
}

BAD(heap_calloc, HEAP) { hide((int *)calloc(7, sizeof(int)))[7] = 1; }
BAD(heap_shrunk_by_realloc, HEAP) { hide((char *)realloc(block(100), 40))[40] = 1; }
BAD(heap_grown_by_realloc, HEAP) { hide((char *)realloc(block(10), 300))[300] = 1; }
BAD(heap_reallocarray, HEAP) { hide((long *)reallocarray(NULL, 5, sizeof(long)))[5] = 1; }
BAD(heap_aligned_alloc, HEAP) { hide((char *)aligned_alloc(256, 512))[512] = 1; }
BAD(heap_valloc, HEAP) { hide((char *)valloc(100))[100] = 1; }

BAD(heap_posix_memalign, HEAP) {
  void *memory;
  check(posix_memalign(&memory, 64, 70) == 0);
  hide((char *)memory)[70] = 1;
}

BAD(heap_empty_block, HEAP) { hide((int *)malloc(0))[0] = 1; }
BAD(heap_megabytes, HEAP) { hide((char *)malloc(3 << 20))[3 << 20] = 1; }
BAD(heap_megabytes_cleared_twice, HEAP) {
  char *bytes = hide((char *)malloc(3 << 20));
  memset(bytes, 0, 3 << 20);
  memset(hide(bytes) + 1, 0, 3 << 20);
}
BAD(heap_far_past_large_block, HEAP) { hide((char *)malloc(100000))[100000 + 1500] = 1; }
BAD(heap_end_of_smallest_redzone, HEAP) { block(32)[32 + 15] = 1; }

BAD(heap_matrix_row, HEAP) {
  float *rows[4];
  for (int i = 0; i < 4; i++)
    rows[i] = (float *)block(3 * sizeof(float));
  hide(rows)[2][3] = 1;
}

BAD(heap_underwrite_byte, HEAP) { block(8)[-1] = 0; }
BAD(heap_underwrite_header, HEAP) { ((size_t *)block(64))[-2] = 64; }
BAD(heap_underwrite_aligned, HEAP) { hide((char *)memalign(128, 16))[-1] = 0; }
BAD(heap_underwrite_large, HEAP) { hide((char *)malloc(1 << 20))[-1000] = 0; }

BAD(heap_underwrite_digits, HEAP) {
  char *cursor = block(3) + 3;
  for (long number = opaque(1234); number; number /= 10)
    *--cursor = '0' + number % 10;
}

BAD(heap_read_one_past, HEAP) { keep(block(1)[1]); }
BAD(heap_read_long_across_end, HEAP) { keep(((long *)block(12))[1]); }

BAD(heap_read_until_terminator, HEAP) {
  long sum = 0;
  for (char *cursor = block(21); *cursor; cursor++)
    sum += *cursor;
  keep(sum);
}

BAD(heap_read_trusted_length, HEAP) {
  unsigned char *message = (unsigned char *)text("\x20short");
  long hash = 0;
  for (int i = 1; i <= message[0]; i++)
    hash = (hash << 1) ^ message[i];
  keep(hash);
}

BAD(heap_read_bit_field, HEAP) {
  struct header {
    uint32_t magic;
    uint32_t version : 4, flags : 12;
  } *header = (struct header *)block(4);
  keep(header->flags);
}

BAD(heap_underread_empty_line, HEAP) {
  char *line = text("");
  keep(line[strlen(line) - 1] == '\n');
}

BAD(heap_underread_signed_char, HEAP) { keep(block(256)[(signed char)opaque(0xfd)]); }

BAD(heap_underread_insertion_sort, HEAP) {
  int *values = hide((int *)calloc(4, sizeof(int)));
  int at = 3;
  while (values[at - 1] > opaque(-5))
    at--;
  keep(at);
}

BAD(heap_calloc_overflows, "calloc-overflow") { hide_pointer(calloc(opaque(1L << 40), 1L << 40)); }
BAD(heap_absurd_alignment, "invalid-allocation-alignment") { hide_pointer(memalign(opaque(24), 48)); }
BAD(null_dereference, "SEGV") { keep(hide((struct record *)NULL)->flags); }

GOOD(heap_every_byte_of_every_size) {
  for (size_t size = 1; size < 300; size++) {
    volatile char *bytes = block(size);
    bytes[0] = bytes[size - 1];
    free((void *)bytes);
  }
}

GOOD(heap_realloc_keeps_contents) {
  char *bytes = NULL;
  for (size_t size = 1; size < 1 << 19; size *= 3) {
    bytes = hide((char *)realloc(bytes, size));
    check(size == 1 || bytes[size / 3 - 1] == 'e');
    bytes[size - 1] = 'e';
  }
  free(bytes);
}

GOOD(heap_calloc_is_zero) {
  free(block(4000));
  char *bytes = hide((char *)calloc(1000, 4));
  for (int i = 0; i < 4000; i++)
    check(bytes[i] == 0);
  free(bytes);
}

GOOD(heap_megabytes_are_cleared_exactly) {
  enum { SIZE = 2 << 20, MARGIN = 5000 };
  char *bytes = hide((char *)malloc(SIZE)), *newer = hide((char *)malloc(SIZE));
  for (int round = 0; round < 9; round++) {
    memset(bytes, 'x', SIZE);
    memset(hide(bytes) + MARGIN, 0, SIZE - 2 * MARGIN);
    for (int at = 0; at < SIZE; at += at < 2 * MARGIN || at > SIZE - 2 * MARGIN ? 1 : 1000)
      check(hide(bytes)[at] == (at < MARGIN || at >= SIZE - MARGIN ? 'x' : 0));
  }
  free(newer);
  free(bytes);
}

GOOD(heap_alignments) {
  for (size_t alignment = 8; alignment <= 1 << 16; alignment *= 2) {
    char *bytes = hide((char *)memalign(alignment, 33));
    check((uintptr_t)bytes % alignment == 0);
    bytes[32] = 1;
    free(bytes);
  }
}

GOOD(heap_usable_size) {
  char *bytes = block(21);
  memset(bytes, 0, malloc_usable_size(bytes));
  free(hide(bytes));
}

GOOD(heap_pointer_past_end_is_not_used) {
  char *begin = block(40), *end = hide(begin + 40);
  while (end != begin)
    *--end = 0;
  free(hide(begin));
}

GOOD(heap_unaligned_access_inside) {
  char *bytes = block(11);
  uint64_t word;
  memcpy(&word, bytes + 3, sizeof word);
  keep((long)word);
  free(bytes);
}

GOOD(heap_empty_blocks_differ) {
  void *first = hide_pointer(malloc(0)), *second = hide_pointer(malloc(0));
  check(first && second && first != second);
  free(first);
  free(second);
}

GOOD(heap_many_live_blocks) {
  enum { COUNT = 5000 };
  char **blocks = (char **)block(COUNT * sizeof *blocks);
  for (int i = 0; i < COUNT; i++)
    blocks[i] = block(1 + i % 97);
  for (int i = 0; i < COUNT; i++)
    free(blocks[i * 7 % COUNT]);
  free(blocks);
}
