#include <cstddef>
#include <cstdint>

struct Node {
  int size;
  int get() const { return size; }
};

static Node node;
static Node *volatile nodes[2] = {&node, nullptr};
static volatile int sink;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *, size_t size) {
  sink = nodes[size % 2]->get();
  return 0;
}
