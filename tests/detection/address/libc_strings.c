// Bugs that happen inside libc's memory and string functions.
#include "../case.h"

#include <inttypes.h>
#include <strings.h>

#define NEGATIVE "negative-size-param"

static int compare_ints(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

BAD(memcpy_writes_past, HEAP) { memcpy(block(10), block(20), opaque(11)); }
BAD(memcpy_reads_past, HEAP) { memcpy(block(4000), block(1000), opaque(1001)); }
BAD(memcpy_starts_before, HEAP) { memcpy(block(100) - 8, block(100), opaque(100)); }
BAD(memcpy_from_freed, FREED) { memcpy(block(8), freed_text("1234567"), opaque(8)); }
BAD(memcpy_negative_size, NEGATIVE) { memcpy(block(8), block(8), opaque(-1)); }

BAD(memcpy_overlaps, "memcpy-param-overlap") {
  char *bytes = block(32);
  memcpy(bytes, hide(bytes + 7), opaque(8));
}

// Both ends of the range are addressable, and only its middle is not.
BAD(memset_across_a_redzone, STACK) {
  char first[100], second[100];
  char *a = hide(first), *b = hide(second);
  char *low = a < b ? a : b, *high = a < b ? b : a;
  memset(low, 0, high - low + 1);
}

BAD(memcpy_through_pointer, HEAP) {
  void *(*volatile copy)(void *, const void *, size_t) = memcpy;
  copy(block(3), "four", 4);
}

BAD(memmove_shifts_too_far, HEAP) {
  char *bytes = block(50);
  memmove(bytes + 1, bytes, opaque(50));
}

BAD(memmove_reads_before_local, STACK_UNDER) {
  char window[40] = "";
  memmove(block(40), hide(window) - 4, opaque(20));
}

BAD(memset_global, GLOBAL) {
  static int table[25];
  memset(hide(table), 0, opaque(26 * sizeof(int)));
}

BAD(memset_negative_size, NEGATIVE) { memset(block(8), 0, opaque(3) - 8); }
BAD(bzero_past, HEAP) { bzero(block(17), opaque(18)); }
BAD(memcmp_past_first_difference, HEAP) { keep(memcmp(text("ab"), hide("zzzzzzzz"), opaque(8))); }
BAD(bcmp_second_too_short, HEAP) { keep(bcmp(block(9), block(8), opaque(9))); }
BAD(memchr_finds_nothing, HEAP) { hide_pointer(memchr(block(12), '\n', opaque(13))); }
BAD(memrchr_starts_past, HEAP) { hide_pointer(memrchr(block(12), 'x', opaque(14))); }
BAD(memmem_haystack, HEAP) { hide_pointer(memmem(block(12), opaque(15), "no", 2)); }

BAD(strlen_unterminated, HEAP) { keep(strlen(block(8))); }
BAD(strlen_freed, FREED) { keep(strlen(freed_text("freed and still long enough"))); }
BAD(strnlen_limit_too_large, HEAP) { keep(strnlen(block(5), opaque(6))); }
BAD(strcpy_no_room_for_terminator, HEAP) { strcpy(block(5), hide("hello")); }

BAD(strcpy_into_local, STACK) {
  char name[8];
  strcpy(hide(name), hide("far too long a name"));
}

BAD(strcpy_overlaps, "strcpy-param-overlap") {
  char *path = text("./file");
  strcpy(path, hide(path + 2));
}

BAD(strncpy_pads_past, HEAP) { strncpy(block(8), hide("a"), opaque(9)); }
BAD(strncpy_reads_past, HEAP) { strncpy(block(32), block(4), opaque(5)); }

BAD(strncpy_overlaps, "strncpy-param-overlap") {
  char *line = text("abcdefgh");
  strncpy(line + 1, hide(line), opaque(4));
}

BAD(strcat_past, HEAP) { strcat(text("full"), hide("!")); }

BAD(strcat_overlaps, "strcat-param-overlap") {
  char *line = strcpy(block(32), "abc");
  strcat(line, hide(line + 1));
}

BAD(strncat_forgets_terminator, STACK) {
  char line[8] = "abcd";
  strncat(hide(line), hide("efghijk"), opaque(4));
}

BAD(strcmp_unterminated, HEAP) { keep(strcmp(block(4), hide("xxxxxx"))); }
BAD(strncmp_unterminated, HEAP) { keep(strncmp(hide("xxxxxx"), block(3), opaque(4))); }
BAD(strcasecmp_unterminated, HEAP) { keep(strcasecmp(block(4), hide("XXXXXX"))); }
BAD(strncasecmp_freed, FREED) { keep(strncasecmp(freed_text("GET"), hide("get"), opaque(3))); }
BAD(strchr_unterminated, HEAP) { hide_pointer(strchr(block(6), (int)opaque(':'))); }
BAD(strchrnul_unterminated, HEAP) { hide_pointer(strchrnul(block(6), (int)opaque(':'))); }
BAD(strrchr_unterminated, HEAP) { hide_pointer(strrchr(block(6), (int)opaque('x'))); }
BAD(strstr_haystack, HEAP) { hide_pointer(strstr(block(7), hide("needle"))); }
BAD(strstr_needle, HEAP) { hide_pointer(strstr(hide("haystack"), block(2))); }
BAD(strcasestr_freed, FREED) { hide_pointer(strcasestr(freed_text("Host"), hide("host"))); }
BAD(strspn_runs_off, HEAP) { keep(strspn(block(9), hide("xyz"))); }
BAD(strcspn_runs_off, HEAP) { keep(strcspn(block(9), hide(",;"))); }
BAD(strpbrk_set_unterminated, HEAP) { hide_pointer(strpbrk(hide("text"), block(3))); }
BAD(strtok_freed, FREED) { hide_pointer(strtok(freed_text("a b"), hide(" "))); }
BAD(strdup_unterminated, HEAP) { hide_pointer(strdup(block(10))); }
BAD(strdup_result_overflows, HEAP) { hide(strdup(hide("abc")))[4] = 0; }
BAD(strndup_limit_too_large, HEAP) { hide_pointer(strndup(block(10), opaque(11))); }
BAD(strxfrm_past, HEAP) { keep(strxfrm(block(3), hide("collate"), opaque(8))); }

static char *digits(size_t count) { return memset(block(count), '7', count); }

BAD(atoi_unterminated, HEAP) { keep(atoi(digits(3))); }
BAD(strtol_unterminated, HEAP) { keep(strtol(digits(5), NULL, 16)); }
BAD(strtoll_freed, FREED) { keep(strtoll(freed_text("-12"), NULL, 10)); }
BAD(strtoumax_unterminated, HEAP) { keep(strtoumax(digits(2), NULL, 0)); }
BAD(qsort_count_too_large, HEAP) { qsort(block(3 * sizeof(int)), opaque(4), sizeof(int), compare_ints); }

MISSED_BY_STOCK(stpcpy_past, HEAP) { hide_pointer(stpcpy(block(5), hide("hello"))); }
MISSED_BY_STOCK(stpncpy_pads_past, HEAP) { hide_pointer(stpncpy(block(5), hide("a"), opaque(6))); }
MISSED_BY_STOCK(memccpy_past, HEAP) { hide_pointer(memccpy(block(3), hide("key=1"), '=', opaque(5))); }
MISSED_BY_STOCK(strtoul_unterminated, HEAP) { keep(strtoul(digits(3), NULL, 10)); }
MISSED_BY_STOCK(strtod_unterminated, HEAP) { keep((long)strtod(digits(3), NULL)); }

GOOD(copies_of_every_length) {
  for (size_t size = 0; size < 200; size++) {
    char *from = block(size + 3), *to = block(size + 1);
    for (size_t i = 0; i < size; i++)
      from[i + 3] = (char)i;
    memcpy(to + 1, from + 3, size);
    check(to[0] == 'x' && memcmp(hide(to) + 1, from + 3, size) == 0);
    memmove(from, from + 3, size);
    check(memcmp(to + 1, hide(from), size) == 0);
    memset(to + 1, 7, size);
    for (size_t i = 0; i < size; i++)
      check(hide(to)[i + 1] == 7);
    free(from);
    free(to);
  }
}

GOOD(empty_ranges_touch_nothing) {
  char *stale = freed_text("stale");
  memcpy(stale, hide(stale + 1), opaque(0));
  memset(stale, 0, opaque(0));
  check(memcmp(stale, hide("a"), opaque(0)) == 0 && strncmp(stale, hide("a"), opaque(0)) == 0);
}

GOOD(memcpy_onto_itself_and_beside_itself) {
  char *bytes = block(32);
  memcpy(bytes, hide(bytes), opaque(32));
  memcpy(bytes, hide(bytes + 16), opaque(16));
  free(hide(bytes));
}

GOOD(searches_stop_at_the_match) {
  char *bytes = block(4);
  bytes[3] = ':';
  check(memchr(bytes, ':', opaque(1000)) == bytes + 3);
  check(strchr(bytes, (int)opaque(':')) == bytes + 3);
  check(strpbrk(bytes, hide(";:")) == bytes + 3);
  check(strstr(bytes, hide("x:")) == bytes + 2);
  check(strspn(bytes, hide("x")) == 3 && strcspn(bytes, hide(":")) == 3);
  free(bytes);
}

GOOD(comparisons_stop_at_the_difference) {
  char *bytes = block(3);
  check(strcmp(bytes, hide("xxa and more")) > 0 && strcmp(hide("xx\xff"), bytes) > 0);
  check(strncmp(bytes, hide("xxxx"), opaque(3)) == 0 && strncmp(bytes, hide("xy"), opaque(50)) < 0);
  check(strcasecmp(bytes, hide("XXZ")) < 0 && strncasecmp(bytes, hide("XXXX"), opaque(3)) == 0);
  free(bytes);
}

GOOD(comparisons_of_every_length) {
  for (size_t size = 1; size < 100; size++) {
    char *a = block(size + 1), *b = block(size + 1);
    a[size] = b[size] = 0;
    check(strcmp(hide(a), b) == 0 && strncmp(hide(a), b, size + 9) == 0 && strlen(a) == size);
    b[size - 1] = 'y';
    check(strcmp(hide(a), b) < 0 && strncmp(hide(b), a, size) > 0 && strncmp(hide(a), b, size - 1) == 0);
    check(memcmp(hide(a), b, size) < 0);
    free(a);
    free(b);
  }
}

GOOD(bounded_functions_need_no_terminator) {
  char *field = block(6), *line = block(8), *copy = strndup(field, opaque(6));
  check(strnlen(field, opaque(6)) == 6 && strcmp(copy, "xxxxxx") == 0);
  strncpy(line, field, opaque(6));
  line[1] = 0;
  check(strlen(strncat(line, field, opaque(6))) == 7);
  free(field);
  free(line);
  free(copy);
}

GOOD(strings_that_fit_exactly) {
  char *line = block(8);
  check(stpcpy(line, hide("abc")) == line + 3);
  check(strcmp(strcat(line, hide("defg")), "abcdefg") == 0);
  check(strrchr(line, (int)opaque(0)) == line + 7 && strchrnul(line, (int)opaque('?')) == line + 7);
  check(stpncpy(line, hide("ab"), opaque(8)) == line + 2 && line[7] == 0);
  check(mempcpy(line, hide("12345678"), opaque(8)) == line + 8);
  free(line);
}

GOOD(tokens) {
  char *first = text(",a,,bc"), *second = text("k=v"), *third = text("1:2"), *rest;
  check(strcmp(strtok(first, ","), "a") == 0 && strcmp(strtok(NULL, ","), "bc") == 0 && !strtok(NULL, ","));
  check(*strtok_r(second, "=", &rest) == 'k' && *strtok_r(NULL, "=", &rest) == 'v');
  rest = third;
  check(*strsep(&rest, ":") == '1' && *strsep(&rest, ":") == '2' && !strsep(&rest, ":"));
  free(first);
  free(second);
  free(third);
}

GOOD(numbers_end_at_a_delimiter) {
  char *field = memcpy(block(5), " -42,", 5), *end;
  check(strtol(hide(field), &end, 10) == -42 && end == field + 4);
  check(atoi(field) == -42 && atoll(field) == -42 && strtod(field, NULL) == -42.0);
  check(strtoul(field + 4, &end, 10) == 0 && end == field + 4);
  free(field);
}

GOOD(sort_and_search) {
  int values[] = {5, 3, 9, 1}, key = 9;
  qsort(values, opaque(4), sizeof *values, compare_ints);
  check(bsearch(&key, values, opaque(4), sizeof *values, compare_ints) == values + 3);
}
