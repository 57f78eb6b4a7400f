// Templates shared with letters.cc, exceptions, virtual calls, array cookies and a global constructor.
#include "shared.h"
#include <cstdio>

extern "C" void print_counters();

struct Square : Shape {
  int sides() const override { return 4; }
};

static const std::string greeting = "a string too long to be stored inline";

int main(int argc, char **argv) {
  Square *squares = new Square[argc];
  int sum = squares[0].sides() + largest_letter(argv[argc - 1]) + largest_letter(greeting);
  delete[] squares;
  try {
    sum += largest(std::vector<int>());
  } catch (const std::exception &error) {
    std::printf("%d %s\n", sum, error.what());
  }
  print_counters();
}
