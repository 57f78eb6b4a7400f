// A jump to a buffer that was never set. The stack pointer is then wild, and the sanitizer's report faults too.
#include <setjmp.h>
#include <stddef.h>

static jmp_buf never_set;

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  if (size > 0 && data[0] == 'J')
    longjmp(never_set, 1);
  return 0;
}
