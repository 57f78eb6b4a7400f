// Calls through pointers. An input's first letter chooses one; capitals have the wrong type.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef int (*Callback)(int);

volatile int sink;
int foreign_callback(int);

static int takes_int(int number) { return number + 1; }
static int takes_double(double number) { return number > 1; }

static void call(Callback volatile callback) { sink = callback(1); }

// Its code starts a page, and nothing can be read before it.
static void call_generated_code(void) {
  char *pages = mmap(0, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *code = pages + 4096;
  mprotect(code, 4096, PROT_READ | PROT_WRITE);
  *code = '\xc3';
  mprotect(code, 4096, PROT_READ | PROT_EXEC);
  call((Callback)code);
  munmap(pages, 8192);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  switch (size ? data[0] : 0) {
  case 'i': call(takes_int); break;
  case 'l': call(abs); break;
  case 'f': call(foreign_callback); break;
  case 'g': call_generated_code(); break;
  case 'D': call((Callback)takes_double); break;
  }
  return 0;
}
