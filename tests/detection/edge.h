// Calls of libc at the edge of a buffer. Each is written once, and is correct as it stands. All of them
// together form the case `everything_fits`, and each is a bug of its own when its buffers are one byte short.
//
// With UNINITIALIZED_VALUES there are no bugs, and every byte of `out` must count as initialized afterwards.
#pragma once
#include "case.h"

struct edge {
  void (*run)(void);
  struct edge *next;
};

extern struct edge *all_edges;
void run_short(void (*run)(void));

void *out(size_t size);                    // for a call to fill
void *in(const void *value, size_t size);  // for a call to read
#define OUT(type) ((type *)out(sizeof(type)))
#define IN(type, ...) ((type *)in(&(type){__VA_ARGS__}, sizeof(type)))
#define TEXT(string) in(string, sizeof string)

#ifdef UNINITIALIZED_VALUES
#define SHORT_CASE(name, stock_kind)
#else
#define SHORT_CASE(name, stock_kind) CASE(name##_short, stock_kind, HEAP) { run_short(call_##name); }
#endif

#define EDGE_CASE(name, stock_kind, ...)                      \
  static void call_##name(void) { __VA_ARGS__; }              \
  static struct edge edge_##name = {call_##name, 0};          \
  __attribute__((constructor)) static void list_##name(void) { \
    edge_##name.next = all_edges;                             \
    all_edges = &edge_##name;                                 \
  }                                                           \
  SHORT_CASE(name, stock_kind)

#define EDGE(name, ...) EDGE_CASE(name, HEAP, __VA_ARGS__)
#define EDGE_MISSED_BY_STOCK(name, ...) EDGE_CASE(name, CLEAN, __VA_ARGS__)
