// Uses of objects. An input's first letter chooses one; capitals are bugs.
#include <ios>
#include <sstream>
#include <stdint.h>
#include <stdlib.h>

#include "classes.h"

volatile int sink;

struct Shape {
  virtual ~Shape() {}
  virtual int corners() { return 0; }
  int size = 1;
};
struct Named {
  virtual ~Named() {}
  int name = 2;
};
struct Circle : Shape {};
struct Square : Shape {};
struct Label : Named, Shape {};
struct Left : virtual Shape {};
struct Right : virtual Shape {};
struct Diamond : Left, Right {};

// Hides where a pointer came from.
template <class To> static To *as(void *volatile pointer) { return static_cast<To *>(pointer); }

static int takes_shape(Shape *) { return 0; }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Circle circle;
  Label label;
  Diamond diamond;
  uintptr_t junk[2] = {0x4141414141414140, 0};
  switch (size ? data[0] : 0) {
  case 's': sink = as<Shape>(&circle)->corners(); break;
  case 'm': sink = static_cast<Label *>(as<Shape>(static_cast<Shape *>(&label)))->name; break;
  case 'v': sink = as<Right>(static_cast<Right *>(&diamond))->corners(); break;
  case 'l':
    try {
      std::istringstream stream("x");
      stream.exceptions(std::ios::failbit);
      int number;
      stream >> number;
    } catch (std::exception &error) {
      sink = *error.what();
    }
    break;
  case 'n': {
    Plain *plain = make_plain();
    sink = plain->number();
    delete plain;
    break;
  }
  case 'S': sink = static_cast<Square *>(as<Shape>(&circle))->size; break;
  case 'O': sink = as<Shape>(&label)->size; break;
  case 'J': sink = as<Shape>(junk)->size; break;
  case 'F': sink = reinterpret_cast<int (*)(Named *)>(as<void>((void *)takes_shape))(&label); break;
  case 'U': {
    Shape *freed = as<Shape>(new Circle);
    delete freed;
    sink = freed->size;
    break;
  }
  }
  return 0;
}
