// The detection suite: many small cases in one program. The input is the name of the case to run.
#pragma once
#define _GNU_SOURCE 1

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#ifdef __cplusplus
extern "C" {
#endif

struct test_case {
  const char *file, *name;
  const char *stock_kind; // what clang's own runtime reports
  const char *our_kind;
  void (*run)(void);
  struct test_case *next;
};

extern struct test_case *all_cases;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// These live in a unit of their own, so that the optimizer can neither see a case's bug nor remove it.
void *hide_pointer(const volatile void *pointer);
long opaque(long value);
void keep(long value);
void check(int condition);             // aborts unless it holds
char *block(size_t size);              // from malloc, full of 'x', with no terminator
char *text(const char *string);        // a copy from malloc, of the exact size
char *freed_text(const char *string);  // the same, already freed
wchar_t *wide_block(size_t count);     // from malloc, full of L'x', with no terminator
wchar_t *wide_text(const wchar_t *string);
FILE *stream_of(const char *contents); // for reading
int pipe_of(const char *contents);     // the reading end; the other is closed
void fill_own_frames(int depth);       // writes all over the stack below the caller, correctly

#ifdef __cplusplus
}
#endif

#define hide(pointer) ((__typeof__(&*(pointer)))hide_pointer(pointer))

#pragma clang diagnostic ignored "-Wvla-cxx-extension"

#define CLEAN "clean"
#define HEAP "heap-buffer-overflow"
#define STACK "stack-buffer-overflow"
#define STACK_UNDER "stack-buffer-underflow"
#define DYNAMIC "dynamic-stack-buffer-overflow"
#define GLOBAL "global-buffer-overflow"
#define FREED "heap-use-after-free"
#define SCOPE "stack-use-after-scope"
#define RETURNED "stack-use-after-return"
#define POISONED "use-after-poison"
#define MISMATCH "alloc-dealloc-mismatch"
#define LEAK "memory-leak"
#define UNINITIALIZED "use-of-uninitialized-value"

#define CASE(name, stock_kind, our_kind)                                                       \
  static void run_##name(void);                                                                \
  static struct test_case case_##name = {__FILE_NAME__, #name, stock_kind, our_kind, run_##name, 0}; \
  __attribute__((constructor)) static void add_##name(void) {                                  \
    case_##name.next = all_cases;                                                              \
    all_cases = &case_##name;                                                                  \
  }                                                                                            \
  static void run_##name(void)

#define BAD(name, kind) CASE(name, kind, kind)
#define GOOD(name) CASE(name, CLEAN, CLEAN)
// A bug inside a libc function that clang's runtime does not intercept.
#define MISSED_BY_STOCK(name, kind) CASE(name, CLEAN, kind)

#define NOINLINE __attribute__((noinline))
