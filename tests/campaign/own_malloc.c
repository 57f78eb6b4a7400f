// Brings an allocator of its own.
#include <stddef.h>
#include <stdint.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void *malloc(size_t size) {
  if (size > sizeof arena - used) return NULL;
  char *block = arena + used;
  used += (size + 15) / 16 * 16;
  return block;
}

void free(void *block) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return 0; }
