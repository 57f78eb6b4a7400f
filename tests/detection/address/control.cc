// Frames that are left without returning must leave no redzones behind, and must not blind later checks.
#include "../case.h"

#include <csetjmp>
#include <exception>
#include <stdexcept>
#include <ucontext.h>

namespace {

jmp_buf landing;
sigjmp_buf signal_landing;

// Its arrays are too large for the fake stack, or of variable length, so the redzones are on the real one.
NOINLINE void leave_from_depth(int depth, void (*leave)()) {
  char large[66000], variable[opaque(40)];
  hide(large)[0] = hide(variable)[0] = 1;
  if (depth == 0)
    leave();
  else
    leave_from_depth(depth - 1, leave);
  hide(large);
}

NOINLINE void leave_small_frame(void (*leave)()) {
  char small[20];
  hide(small);
  leave();
  hide(small);
}

void fill_abandoned_stack() { fill_own_frames(250); }

// The compiler announces a call that does not return, but not from here: the runtime has to notice.
__attribute__((disable_sanitizer_instrumentation)) void jump_unannounced() { longjmp(landing, 1); }

ucontext_t caller, coroutine;
long yielded;

void count_up() {
  for (long i = 1;; i++) {
    long local[5] = {i};
    yielded = hide(local)[0];
    swapcontext(&coroutine, &caller);
  }
}

void start(void (*body)(), char *stack, size_t size) {
  getcontext(&coroutine);
  coroutine.uc_stack = {stack, 0, size};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, body, 0);
  swapcontext(&caller, &coroutine);
}

constexpr size_t STACK_SIZE = 1 << 18;

} // namespace

GOOD(longjmp_over_frames) {
  if (!setjmp(landing))
    leave_from_depth(2, [] { longjmp(landing, 1); });
  fill_abandoned_stack();
}

GOOD(longjmp_from_unchecked_code) {
  if (!setjmp(landing))
    leave_from_depth(2, jump_unannounced);
  fill_abandoned_stack();
}

GOOD(siglongjmp_over_frames) {
  if (!sigsetjmp(signal_landing, 1))
    leave_from_depth(1, [] { siglongjmp(signal_landing, 1); });
  fill_abandoned_stack();
}

GOOD(longjmp_many_times) {
  for (volatile int i = 0; i < 20000; i = i + 1)
    if (!_setjmp(landing))
      leave_small_frame([] { _longjmp(landing, 1); });
}

GOOD(exception_over_frames) {
  try {
    leave_from_depth(2, [] { throw std::runtime_error("thrown"); });
  } catch (const std::exception &error) {
    check(strcmp(error.what(), "thrown") == 0);
  }
  fill_abandoned_stack();
}

GOOD(exception_from_the_library) {
  try {
    leave_from_depth(1, [] { keep(std::string("short").at(opaque(9))); });
  } catch (const std::out_of_range &) {
    fill_abandoned_stack();
  }
}

GOOD(exception_thrown_again) {
  static std::exception_ptr pending;
  try {
    leave_small_frame([] { throw 7; });
  } catch (...) {
    pending = std::current_exception();
  }
  try {
    leave_from_depth(1, [] { std::rethrow_exception(pending); });
  } catch (int value) {
    check(value == 7);
  }
  pending = nullptr;
  fill_abandoned_stack();
}

GOOD(coroutine_on_heap_stack) {
  char *stack = block(STACK_SIZE);
  start(count_up, stack, STACK_SIZE);
  for (long i = 2; i < 50; i++) {
    swapcontext(&caller, &coroutine);
    check(yielded == i);
  }
  free(stack);
}

GOOD(coroutine_stack_used_again) {
  static char stack[STACK_SIZE];
  start([] { leave_from_depth(1, [] { swapcontext(&coroutine, &caller); }); }, stack, sizeof stack);
  start([] { fill_own_frames(150); }, stack, sizeof stack);
}

BAD(overflow_after_longjmp, HEAP) {
  char *bytes = block(12);
  if (!setjmp(landing))
    leave_from_depth(1, [] { longjmp(landing, 1); });
  bytes[12] = 1;
}

BAD(overflow_in_new_frame_after_catch, STACK) {
  try {
    leave_small_frame([] { throw 1; });
  } catch (int) {
    leave_small_frame([] {
      int fresh[3];
      hide(fresh)[3] = 1;
    });
  }
}

BAD(exception_used_after_catch, FREED) {
  const long *escaped = nullptr;
  try {
    throw opaque(5);
  } catch (const long &value) {
    escaped = hide(&value);
  }
  keep(*escaped);
}

BAD(overflow_inside_coroutine, HEAP) {
  start([] { block(7)[7] = 1; }, block(STACK_SIZE), STACK_SIZE);
}

BAD(overflow_inside_qsort_callback, HEAP) {
  char *words[] = {text("b"), text("a"), text("c")};
  qsort(words, 3, sizeof *words, [](const void *a, const void *b) {
    return (*static_cast<char *const *>(a))[2] - (*static_cast<char *const *>(b))[2];
  });
}
