#include <stdexcept>
#include <string>
#include <vector>

template <class T> T largest(const std::vector<T> &values) {
  if (values.empty())
    throw std::invalid_argument("empty");
  T best = values[0];
  for (T value : values)
    if (value > best)
      best = value;
  return best;
}

struct Shape {
  virtual ~Shape() = default;
  virtual int sides() const { return 0; }
};

int largest_letter(const std::string &text);
