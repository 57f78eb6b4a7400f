#include <coroutine>
#include <cstdio>

extern "C" void print_counters();

struct Letters {
  struct promise_type {
    char current;
    Letters get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(char letter) { return current = letter, std::suspend_always(); }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

static Letters consonants(const char *text) {
  for (int i = 0; text[i]; i++)
    if (text[i] != 'a')
      co_yield text[i];
}

int main(int argc, char **argv) {
  auto handle = consonants(argv[argc - 1]).handle;
  for (handle.resume(); !handle.done(); handle.resume())
    std::printf("%c\n", handle.promise().current);
  handle.destroy();
  print_counters();
}
