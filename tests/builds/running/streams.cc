// Leaves input unread in the buffers of both streams, and aborts if it gets what an earlier input left.
#include <cstdio>
#include <cstdlib>
#include <iostream>

int main(int count, char **) {
  std::ios::sync_with_stdio(false);
  int first = count > 1 ? std::getchar() : std::cin.get();
  if (first != 'a' && first != 'b')
    std::abort();
  if (first == 'b' && count == 1)
    std::cin.ignore(100);
}
