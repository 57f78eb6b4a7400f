// Functions whose names are hard to demangle, both inlined and not.
#include <type_traits>

void sink(int);

template <class T> concept Small = sizeof(T) < 9;

#define FUNCTIONS(HOW)                                                                                       \
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> HOW void enabled(T t) { sink(t); }    \
  template <Small T> HOW void constrained(T t) { sink(t); }                                                  \
  template <class T> requires Small<T> HOW void required(T t) { sink(t); }                                   \
  template <auto N> HOW void valued() { sink(N); }                                                           \
  template <class T> struct Box {                                                                            \
    T *item;                                                                                                 \
    HOW explicit Box(T *item) : item(item) { sink(*item); }                                                  \
    HOW ~Box() { sink(*item); }                                                                              \
    HOW T operator[](int at) const { return item[at]; }                                                      \
    HOW operator bool() const { return *item; }                                                              \
    HOW void take(Small auto other) && { sink(*item + other); }                                              \
    [[gnu::abi_tag("tag")]] HOW void tagged() { sink(*item); }                                               \
  };                                                                                                         \
  void all(int *item) {                                                                                      \
    enabled(*item), constrained(*item), required(*item), valued<3>();                                        \
    Box<int> box(item);                                                                                      \
    sink(box[1]), sink(bool(box)), box.tagged(), Box<int>(item).take(1);                                     \
    [&](auto at) HOW { sink(item[at]); }(2);                                                                 \
  }

namespace inlined {
FUNCTIONS(__attribute__((always_inline)))
}

namespace {
FUNCTIONS(__attribute__((noinline)))
}

void called(int *item) { all(item); }
