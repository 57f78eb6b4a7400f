/* The input is a Wren program; run it in a fresh interpreter with no I/O. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include "wren.h"

static size_t steps, allocated;

/* Asked at the end of every loop's body. */
int spent(void) { return ++steps > 1000 || allocated > 1 << 22; }

static void *resize(void *p, size_t n) {
  allocated += n;
  if (n) return realloc(p, n);
  free(p);
  return NULL;
}
static char *no_module(WrenVM *vm, const char *name) { return NULL; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = memcpy(calloc(1, size + 1), data, size);
  steps = allocated = 0;
  WrenVM *vm = wrenNewVM(&(WrenConfiguration){.reallocateFn = resize, .loadModuleFn = no_module});
  wrenInterpret(vm, "input", text);
  wrenFreeVM(vm);
  free(text);
  return 0;
}
