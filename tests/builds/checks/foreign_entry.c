// Built by another compiler, as a harness, as a tool, or as a tool that hands itself to libFuzzer.
#include <stdio.h>

void copy(const unsigned char *data, size_t size);

static int run(const unsigned char *data, size_t size) {
  copy(data, size);
  return 0;
}

#if defined(TOOL)
int main(void) {
  unsigned char data[16];
  return run(data, fread(data, 1, sizeof data, stdin));
}
#elif defined(DRIVER)
int LLVMFuzzerRunDriver(int *, char ***, int (*)(const unsigned char *, size_t));
int main(int count, char **values) { return LLVMFuzzerRunDriver(&count, &values, run); }
#else
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { return run(data, size); }
#endif
