// Gives a harness a short input from standard input.
#include <unistd.h>

extern "C" int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);

int main() {
  unsigned char input[100];
  ssize_t size = read(0, input, sizeof input);
  return size < 0 || LLVMFuzzerTestOneInput(input, size);
}
