// Threads and mappings. A reset in place cannot undo them, so these cases are replayed apart from the rest.
#include "../case.h"

#include <mutex>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <thread>
#include <vector>

namespace {

NOINLINE void exit_thread_from_depth(int depth) {
  char variable[opaque(100)];
  hide(variable);
  if (depth == 0)
    pthread_exit(nullptr);
  exit_thread_from_depth(depth - 1);
  hide(variable);
}

char *map(void *at, size_t size, int flags) {
  void *mapping = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  check(mapping != MAP_FAILED);
  return static_cast<char *>(mapping);
}

} // namespace

BAD(thread_heap_overflow, HEAP) {
  std::thread([] { block(9)[9] = 1; }).join();
}

BAD(thread_stack_overflow, STACK) {
  std::thread([] {
    int local[4];
    hide(local)[4] = 1;
  }).join();
}

BAD(thread_overruns_creators_local, STACK) {
  char shared[10];
  std::thread([&] { hide(shared)[10] = 1; }).join();
}

BAD(thread_frees_what_main_uses, FREED) {
  char *shared = block(20);
  std::thread(free, shared).join();
  keep(shared[0]);
}

BAD(two_threads_free, "double-free") {
  char *shared = block(20);
  std::thread(free, shared).join();
  std::thread(free, shared).join();
}

BAD(poisoned_mapping, POISONED) {
  char *arena = map(nullptr, 8192, 0);
  ASAN_POISON_MEMORY_REGION(arena + 4096, 4096);
  arena[5000] = 1;
}

GOOD(threads_allocate_at_once) {
  std::mutex lock;
  std::vector<char *> handed_over;
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([&] {
      for (size_t i = 0; i < 2000; i++) {
        char local[24];
        char *bytes = block(24 + i % 200);
        memcpy(hide(local), bytes, sizeof local);
        std::lock_guard<std::mutex> guard(lock);
        handed_over.push_back(bytes);
        if (i % 2) {
          free(handed_over.front());
          handed_over.erase(handed_over.begin());
        }
      }
    });
  for (std::thread &thread : threads)
    thread.join();
  for (char *bytes : handed_over)
    free(bytes);
}

GOOD(thread_stack_used_again_after_exit) {
  for (auto body : {+[] { exit_thread_from_depth(5); }, +[] { fill_own_frames(20); }})
    std::thread(body).join();
}

GOOD(thread_throws) {
  std::thread([] {
    try {
      char variable[opaque(64)];
      throw hide(variable) != nullptr;
    } catch (bool) {
      fill_own_frames(5);
    }
  }).join();
}

GOOD(mapping_replaces_poisoned_one) {
  char *first = map(nullptr, 4096, 0);
  ASAN_POISON_MEMORY_REGION(first, 4096);
  munmap(first, 4096);
  char *second = map(first, 4096, MAP_FIXED);
  memset(second, 1, opaque(4096));
  munmap(second, 4096);
}
