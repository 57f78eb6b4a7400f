// new and delete, the standard library, and container annotations.
#include "../case.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <sanitizer/common_interface_defs.h>
#include <string>
#include <string_view>
#include <vector>

namespace {

struct Base {
  long id = 1;
};
struct Derived : Base {
  long extra[4] = {};
};
struct Shape {
  virtual ~Shape() = default;
  virtual long sides() const { return 0; }
};
struct Square : Shape {
  long sides() const override { return length[0] + 4; }
  long length[3] = {};
};
struct Counted {
  ~Counted() { keep(value); }
  long value = 0;
};
struct alignas(128) Aligned {
  char bytes[128];
};
struct Owner {
  ~Owner() { delete[] hide(bytes); }
  char *bytes = new char[10];
};

// A vector's storage, annotated as libc++ does it.
struct Annotated {
  Annotated(size_t capacity, size_t size) : begin(block(capacity)), end(begin + capacity), used(end) {
    resize(size);
  }
  ~Annotated() {
    resize(end - begin);
    free(begin);
  }
  void resize(size_t size) {
    __sanitizer_annotate_contiguous_container(begin, end, used, begin + size);
    used = begin + size;
  }
  char *begin, *end, *used;
};

NOINLINE std::function<long()> capture_by_reference() {
  long local = opaque(3);
  return [&local] { return local; };
}

NOINLINE const long &smaller(const long &a, const long &b) { return *hide(a < b ? &a : &b); }

} // namespace

BAD(new_array_overflow, HEAP) { hide(new int[6])[6] = 1; }
BAD(new_nothrow_underread, HEAP) { keep(hide(new (std::nothrow) short[4])[-1]); }
BAD(new_aligned_overflow, HEAP) { hide(new Aligned)[1].bytes[0] = 1; }
BAD(wrong_downcast, HEAP) { static_cast<Derived *>(hide(new Base))->extra[0] = 1; }
BAD(placement_new_too_small, HEAP) { hide(new (block(sizeof(Base))) Derived); }

BAD(vector_index_past_capacity, HEAP) {
  std::vector<int> values(opaque(4));
  keep(hide(values.data())[4]);
}

BAD(copy_into_short_vector, HEAP) {
  std::vector<long> from(opaque(9)), to(opaque(8));
  std::copy(from.begin(), from.end(), hide(to.data()));
}

BAD(std_array_overflow, STACK) {
  std::array<char, 9> bytes;
  std::fill_n(hide(bytes.data()), opaque(10), 'a');
}

BAD(deleted_virtual_call, FREED) {
  Shape *shape = new Square;
  delete hide(shape);
  keep(hide(shape)->sides());
}

BAD(invalidated_iterator, FREED) {
  std::vector<long> values{1};
  long *first = hide(values.data());
  values.resize(opaque(100));
  keep(*first);
}

BAD(view_of_dead_string, FREED) {
  std::string_view view;
  {
    std::string owner(opaque(50), 'a');
    view = hide(owner.c_str());
  }
  keep(view[1]);
}

BAD(erased_map_entry, FREED) {
  std::map<int, long> map{{1, 2}, {3, 4}};
  long *value = hide(&map[3]);
  map.erase(3);
  *value = 5;
}

BAD(unique_pointer_reset, FREED) {
  auto owner = std::make_unique<Base>();
  Base *borrowed = hide(owner.get());
  owner.reset();
  keep(borrowed->id);
}

BAD(lambda_outlives_local, RETURNED) { keep(capture_by_reference()()); }

BAD(reference_to_temporary, SCOPE) {
  const long &least = smaller(opaque(1), opaque(2));
  keep(least);
}

BAD(double_delete, "double-free") {
  Base *base = new Base;
  delete hide(base);
  delete hide(base);
}

BAD(double_delete_by_default_copy, "double-free") {
  Owner first;
  Owner second = first;
}

BAD(double_delete_by_two_owners, "double-free") {
  long *raw = new long;
  std::shared_ptr<long> first(hide(raw)), second(hide(raw));
}

BAD(malloc_then_delete, MISMATCH) { delete block(1); }
BAD(malloc_then_delete_array, MISMATCH) { delete[] text("text"); }
BAD(new_then_free, MISMATCH) { free(hide(new long)); }
BAD(new_array_then_free, MISMATCH) { free(hide(new char[30])); }
BAD(new_array_then_delete, MISMATCH) { delete hide(new char[1]); }
BAD(new_then_delete_array, MISMATCH) { delete[] hide(new int); }
BAD(new_then_realloc, MISMATCH) { free(hide_pointer(realloc(hide(new char[8]), 16))); }
BAD(delete_of_array_with_cookie, "bad-free") { delete hide(new Counted[3]); }
BAD(delete_through_plain_base, "new-delete-type-mismatch") { delete hide(static_cast<Base *>(new Derived)); }
BAD(sized_delete_too_large, "new-delete-type-mismatch") { operator delete(hide_pointer(operator new(8)), 24); }
BAD(aligned_new_plain_delete, "new-delete-type-mismatch") { operator delete(hide(new Aligned)); }
BAD(array_cookie_overwritten, HEAP) { reinterpret_cast<long *>(hide(new Counted[2]))[-1] = 9; }

BAD(container_past_size, "container-overflow") { keep(Annotated(64, 16).begin[16]); }
BAD(container_in_last_granule, "container-overflow") { Annotated(64, 19).begin[20] = 1; }

BAD(container_after_shrinking, "container-overflow") {
  Annotated container(128, 100);
  container.resize(10);
  memset(container.begin, 0, opaque(50));
}

GOOD(container_grows_and_shrinks) {
  Annotated container(100, 0);
  for (size_t size : {1, 8, 9, 99, 100, 3, 64}) {
    container.resize(size);
    memset(container.begin, 1, opaque(size));
  }
}

GOOD(every_form_of_new) {
  delete hide(new long);
  delete[] hide(new char[opaque(0)]);
  delete hide(new (std::nothrow) Derived);
  delete[] hide(new (std::nothrow) int[3]);
  delete hide(new Aligned);
  delete[] hide(new Aligned[2]);
  delete[] hide(new Counted[5]);
  delete hide(static_cast<Shape *>(new Square));
}

GOOD(standard_containers) {
  std::map<std::string, std::vector<int>> index;
  for (int i = 0; i < 300; i++)
    index["a key too long to be stored in place " + std::to_string(i % 17)].push_back(i);
  check(index.size() == 17);
}

GOOD(string_edits) {
  std::string line(opaque(10), 'a');
  line += line;
  line.insert(3, line, 5, 12);
  line.erase(0, 4);
  check(line.size() == 28 && line.find('b') == std::string::npos);
}

GOOD(temporary_kept_alive_by_reference) {
  const std::string &kept = std::string(opaque(40), 'k');
  keep(hide(kept.data())[39]);
}
