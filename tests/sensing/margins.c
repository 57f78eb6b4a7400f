/* An input is a letter, three unused bytes, and two ints. Each function has one check that they drive. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;
static char global[24];
static char zeros[256];

static void store(char *object, int at) { object[at] = 1; }
static void walk(char *next, int count) { while (count--) *next++ = 1; }
static void copy(char *object, int len) { memcpy(object, zeros, len); }
static void copy_string(char *object, const char *text) { strcpy(object, text); }
static void multiply(int a, int b) { sink = a * b; }
static void shift(int a, int b) { sink = a << b; }
static void divide(int a, int b) { sink = a / b; }
static void member(int at) {
  static struct { int few[4], more[20]; } both;
  both.few[at] = 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int a, b;
  char local[16], text[64] = "";
  memcpy(&a, data + 4, 4);
  memcpy(&b, data + 8, 4);
  char *block = malloc(b & 0xff);
  switch (data[0]) {
    case 'h': store(block, a); break;
    case 's': store(local, a); break;
    case 'g': store(global, a); break;
    case 'w': walk(block, a); break;
    case 'W': walk(local, a); break;
    case 'c': copy(block, a); break;
    case 't': copy_string(local, memset(text, 'x', a)); break;
    case '*': multiply(a, b); break;
    case '<': shift(a, b); break;
    case '/': divide(a, b); break;
    case 'm': member(a); break;
  }
  free(block);
  return 0;
}
