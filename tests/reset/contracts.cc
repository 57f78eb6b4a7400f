// What libFuzzer and the allocator's options forbid. The first byte of the input chooses.
#include <cstdint>
#include <cstdlib>
#include <new>

static void *volatile blocks[100];

static void aligned(size_t asked, size_t told) {
  blocks[0] = operator new(64, std::align_val_t(asked));
  operator delete(blocks[0], std::align_val_t(told));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  switch (size ? data[0] : 0) {
  case 'w':
    const_cast<volatile uint8_t *>(data)[size - 1] ^= 1;
    break;
  case 'u': // It is put back in time.
    const_cast<volatile uint8_t *>(data)[0] ^= 1;
    const_cast<volatile uint8_t *>(data)[0] ^= 1;
    break;
  case 'a':
    aligned(64, 32);
    break;
  case 'A':
    aligned(64, 64);
    break;
  case 's': // Their sum is over 32 MiB.
    for (auto &block : blocks)
      block = malloc(400000);
    for (auto &block : blocks)
      free(block);
    break;
  case 'b':
    free(blocks[0] = malloc(33 << 20));
    break;
  case 'm':
    free(blocks[0] = malloc(3ul << 30));
    break;
  case 'h':
    free(blocks[0] = malloc(1ul << 41));
    break;
  }
  return 0;
}
