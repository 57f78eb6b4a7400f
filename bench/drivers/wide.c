// A harness on which 131,072 inputs each cover something new: two bytes choose one of 16,384 edges, and a third
// how often it is taken.
#include <stddef.h>
#include <stdint.h>

static volatile unsigned sink;

#define CASE(n) case n: sink = n; sink = 0; break;
#define CASES4(n) CASE(4 * (n)) CASE(4 * (n) + 1) CASE(4 * (n) + 2) CASE(4 * (n) + 3)
#define CASES16(n) CASES4(4 * (n)) CASES4(4 * (n) + 1) CASES4(4 * (n) + 2) CASES4(4 * (n) + 3)
#define CASES64(n) CASES16(4 * (n)) CASES16(4 * (n) + 1) CASES16(4 * (n) + 2) CASES16(4 * (n) + 3)
#define ROOM(name) static void name(uint8_t byte) { switch (byte) { CASES64(0) CASES64(1) CASES64(2) CASES64(3) } }
#define ENTRY(name) name,
#define EACH4(what, n) what(n##0) what(n##1) what(n##2) what(n##3)
#define EACH16(what, n) EACH4(what, n##0) EACH4(what, n##1) EACH4(what, n##2) EACH4(what, n##3)
#define EACH64(what) EACH16(what, room0) EACH16(what, room1) EACH16(what, room2) EACH16(what, room3)

EACH64(ROOM)
static void (*const rooms[])(uint8_t) = {EACH64(ENTRY)};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  for (int turn = 0; size >= 3 && turn < data[2]; turn++) rooms[data[0] % 64](data[1]);
  return 0;
}
