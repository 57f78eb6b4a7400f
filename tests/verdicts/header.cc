// Uses the length of a header that a short input leaves unread.
#include <sstream>

volatile int sink;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::istringstream in(std::string(data, size));
  char tag;
  int length;
  if (in.get(tag) && tag == 'H') {
    in.read((char *)&length, sizeof length);
    if (length > 100) // BUG length
      sink = 1;
  }
  return 0;
}
