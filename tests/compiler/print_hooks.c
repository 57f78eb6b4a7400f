/* Built with plain clang, and put in the place of the runtime's hooks with --wrap. */
#include <stdio.h>

typedef unsigned long u64;

void __wrap___asiago_compare(const char *site, u64 left, u64 right, unsigned info) {
  printf("compare %lx %lx width %u constant %u predicate %u\n", left, right, info & 255, info >> 8 & 255, info >> 16);
}

void __wrap___asiago_switch(const char *site, u64 value, unsigned width, const u64 *cases, unsigned count) {
  printf("switch %lx width %u cases %u last %lx\n", value, width, count, cases[count - 1]);
}

void __wrap___asiago_compare_bytes(const char *site, const char *left, const char *right, u64 limit, unsigned flags) {
  printf("bytes %s %s limit %ld flags %u\n", left, right, limit, flags);
}
