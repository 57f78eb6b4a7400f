// One bug per word. An input is a list of words, which run in order. Tests find a bug's line by the
// comment that marks it.
#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, optnone))

static volatile int sink;
static char *volatile pointer;
static char table[16];

KEEP static void poke(char *at, int index) {
  at[index] = 1; // BUG poke
}

KEEP static void two_lines(int first) {
  char *block = (char *)malloc(8);
  if (first)
    sink = block[8]; // BUG first
  else
    sink = block[9]; // BUG second
  free(block);
}

KEEP static void *xmalloc(size_t size) { return malloc(size); }

KEEP static int pong(int depth);
KEEP static int ping(int depth) { return depth < 0 ? 0 : pong(depth + 1) + 1; }
KEEP static int pong(int depth) { return depth < 0 ? 0 : ping(depth + 1) + 1; }

KEEP static void tick() {
  for (int i = 0; i < 50; i++) sink = i;
}
KEEP static void tock() {
  for (int i = 0; i < 50; i++) sink = -i;
}
KEEP static void spin() {
  while (sink != INT_MAX) {
    tick();
    tock();
  }
}

KEEP static void far() {
  // The access jumps over the redzone into a live neighbour.
  char *blocks[8];
  for (char *&block : blocks) block = (char *)calloc(16, 1);
  sink = blocks[3][32]; // BUG far
  for (char *block : blocks) free(block);
}

KEEP static void run(const char *word) {
#define ON(name) if (!strcmp(word, name))
  char local[8] = "";
  ON("heap") poke(pointer = (char *)malloc(8), 8);
  ON("heap-again") poke(pointer = (char *)malloc(24), 24);
  ON("stack") poke(local, 8);
  ON("global") poke(table, 16);
  ON("first") two_lines(1);
  ON("second") two_lines(0);
  ON("far") far();
  ON("strcpy") strcpy(pointer = (char *)malloc(2), word); // BUG strcpy
  ON("freed") {
    free(pointer = (char *)malloc(8));
    sink = *pointer; // BUG freed
  }
  ON("twice") {
    free(pointer = (char *)malloc(8));
    free(pointer); // BUG twice
  }
  ON("mismatch") free(pointer = new char[8]); // BUG mismatch
  ON("overlap") memcpy(pointer = table, table + 1, strlen(word)); // BUG overlap
  ON("wild") sink = *(pointer = (char *)16); // BUG wild
  ON("assert") assert(!word[0]); // BUG assert
  ON("throw") throw 1; // BUG throw
  ON("exit") exit(0); // BUG exit
  ON("leak") pointer = (char *)xmalloc(24), pointer = 0; // BUG leak
  ON("drip") pointer = (char *)xmalloc(40), pointer = 0; // BUG drip
  ON("add") sink = INT_MAX - 1 + (int)strlen(word); // BUG add
  ON("shift") sink = 1 << (35 + (int)strlen(word)); // BUG shift
  ON("recurse") sink = ping(0);
  ON("spin") spin();
  ON("sleep") pause(); // BUG sleep
  ON("huge") free(pointer = (char *)xmalloc((size_t)3 << 30)); // BUG huge
  ON("hoard") for (;;) pointer = (char *)memset(malloc(1 << 20), 1, 1 << 20); // BUG hoard
  ON("flood") for (int i = 0; i < 20000; i++) fprintf(stderr, "%0200d\n", i);
  ON("unset") {
    pointer = (char *)malloc(8);
    if (pointer[3]) sink = 1; // BUG unset
    free(pointer);
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char text[64] = "", *rest;
  if (size > 0 && size < sizeof text) memcpy(text, data, size);
  for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(0, " \n", &rest)) run(word);
  return 0;
}
