#include <stddef.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void *malloc(size_t size) {
  used += (size + 15) & ~(size_t)15;
  return arena + sizeof arena - used;
}
