// C++ that needs nothing from the uninstrumented standard library but new and delete.
#include "../case.h"

#include <new>
#include <vector>

namespace {

struct Forgetful {
  Forgetful() : first(1) {}
  ~Forgetful() { keep(first); }
  long first, second;
};

} // namespace

BAD(member_left_out_of_constructor, UNINITIALIZED) { keep(hide(new Forgetful)->second); }
BAD(array_from_new, UNINITIALIZED) { keep(hide(new int[5])[4]); }

BAD(member_after_destructor, UNINITIALIZED) {
  Forgetful *object = hide(new Forgetful);
  object->~Forgetful();
  keep(hide(object)->first);
}

GOOD(value_initialized) { keep(hide(new int[5]())[4]); }

GOOD(vector_grows) {
  std::vector<long> values;
  for (long i = 0; i < 1000; i++)
    values.push_back(opaque(i));
  check(values[999] == 999);
}

GOOD(exception_caught) {
  try {
    throw opaque(4);
  } catch (long value) {
    check(value == 4);
  }
}
