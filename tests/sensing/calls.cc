// The first byte chooses a function from a table, the second an object, and the third a std::function.
#include <cstddef>
#include <cstdint>
#include <functional>

static volatile int sink;

static void first() { sink = 1; }
static void second() { sink = 2; }
static void third() { sink = 3; }
static void (*table[])() = {first, second};

struct Shape { virtual int sides() { return 0; } };
struct Square : Shape { int sides() override { return 4; } };

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Shape shape;
  Square square;
  Shape *shapes[] = {&shape, &square};
  for (int round = 0; round < 3; round++) table[data[0] & 1]();
  sink = shapes[data[1] & 1]->sides();
  if (data[2] == 'f') std::function<void()>{third}();
  return 0;
}
