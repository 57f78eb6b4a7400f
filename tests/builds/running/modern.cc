// C++20 on libc++, whose containers tell ASan what part of their storage is in use.
#include <algorithm>
#include <cstdio>
#include <span>
#include <vector>

template <std::integral T> T last(std::span<const T> all, bool is_careless) { return all.data()[all.size() - !is_careless]; }

int main() {
  std::vector<int> numbers;
  numbers.reserve(8);
  numbers.assign({3, 1, 2});
  std::ranges::reverse(numbers);
  try {
    return numbers.at(3);
  } catch (const std::exception &) {
    std::printf("%d\n", last<int>(numbers, std::getchar() == '!'));
  }
}
