// C++ that needs nothing from the standard library, which is not instrumented.
#include "../case.h"

namespace {

struct Forgetful {
  Forgetful() noexcept : first(1) {}
  ~Forgetful() {}
  static void *operator new(size_t size) noexcept { return malloc(size); }
  long first, second;
};

} // namespace

BAD(member_left_out_of_constructor, UNINITIALIZED) { keep(hide(new Forgetful)->second); }
GOOD(member_set_by_constructor) { keep(hide(new Forgetful)->first); }

BAD(member_after_destructor, UNINITIALIZED) {
  Forgetful *object = hide(new Forgetful);
  object->~Forgetful();
  keep(hide(object)->first);
}
