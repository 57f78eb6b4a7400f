// Threads that race, and threads that do not. The input starts with the name of a case.
// A racy case has one racing pair of lines, both of which end in its name.
#include <atomic>
#include <condition_variable>
#include <fcntl.h>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thread>
#include <unistd.h>
#include <vector>

struct Case {
  const char *name;
  void (*run)();
} cases[64];
int count;

#define CASE(name)                                                                                             \
  static void name();                                                                                          \
  static Case listed_##name = cases[count++] = {#name, name};                                                  \
  static void name()

volatile long sink;
long shared;
char text[64] = "some text";
std::mutex lock, other_lock;
pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;

// A relaxed flag orders nothing for TSan, but it keeps two accesses from coming at the very same time.
static void pass(std::atomic<int> &flag) { flag.store(1, std::memory_order_relaxed); }
static void await(std::atomic<int> &flag) {
  while (!flag.load(std::memory_order_relaxed))
    sched_yield();
}

struct Job {
  void (*run)(void *);
  void *argument;
  std::atomic<int> is_done;
};

__attribute__((noinline)) static void run_both(Job first, Job second) {
  pthread_t thread;
  auto start = [](void *pointer) -> void * {
    Job *job = (Job *)pointer;
    job->run(job->argument);
    pass(job->is_done);
    return nullptr;
  };
  pthread_create(&thread, nullptr, start, &first);
  await(first.is_done);
  second.run(second.argument);
  pthread_join(thread, nullptr);
}

// Runs the first in another thread, and then the second in this one.
template <class A, class B> static void both(A first, B second) {
  run_both({[](void *it) { (*(A *)it)(); }, &first}, {[](void *it) { (*(B *)it)(); }, &second});
}

struct Base {
  virtual void act() { sink = 1; }
  virtual ~Base() { act_once(); } // racy_destructor
  __attribute__((noinline)) void act_once() { asm volatile("" : : "r"(this) : "memory"); }
};
struct Derived : Base {
  void act() override {}
};

// clang-format off
CASE(racy_writes) {
  both([] { shared = 1; }, // racy_writes
       [] { shared = 2; }); // racy_writes
}
CASE(racy_write_read) {
  both([] { shared = 3; }, // racy_write_read
       [] { sink = shared; }); // racy_write_read
}
CASE(racy_read_write) {
  both([] { sink = shared + 1; }, // racy_read_write
       [] { shared = 4; }); // racy_read_write
}
CASE(racy_counter) {
  auto add = [] { shared++; }; // racy_counter
  both(add, add);
}
CASE(racy_heap) {
  auto block = (volatile int *)malloc(16);
  both([=] { block[1] = 1; }, // racy_heap
       [=] { block[1] = 2; }); // racy_heap
  free((void *)block);
}
CASE(racy_stack) {
  int local = 0;
  both([&] { local = 1; }, // racy_stack
       [&] { sink = local; }); // racy_stack
}
CASE(racy_free) {
  auto block = (volatile char *)calloc(1, 16);
  both([=] { block[0] = 1; }, // racy_free
       [=] { free((void *)block); }); // racy_free
}
CASE(racy_memset) {
  both([] { memset(text, 'a', 40 + sink % 2); }, // racy_memset
       [] { text[20] = 'b'; }); // racy_memset
}
CASE(racy_memcpy) {
  static char copy[64];
  both([] { text[3] = 'c'; }, // racy_memcpy
       [] { memcpy(copy, text, 40 + sink % 2); sink = copy[3]; }); // racy_memcpy
}
CASE(racy_strlen) {
  both([] { text[1] = 'd'; }, // racy_strlen
       [] { sink = strlen(text); }); // racy_strlen
}
CASE(racy_system_call) {
  int file = open("/dev/zero", O_RDONLY);
  both([=] { sink = read(file, text, 4); }, // racy_system_call
       [] { text[2] = 'e'; }); // racy_system_call
  close(file);
}
CASE(racy_bit_fields) {
  static struct { int a : 4, b : 4; } bits;
  both([] { bits.a = 1; }, // racy_bit_fields
       [] { sink = bits.b++; }); // racy_bit_fields
}
CASE(racy_overlap) {
  static union { volatile long whole; volatile char bytes[8]; } word;
  both([] { word.whole = 1; }, // racy_overlap
       [] { word.bytes[5] = 1; }); // racy_overlap
}
CASE(racy_one_lock) {
  both([] { std::lock_guard held(lock); shared = 5; }, // racy_one_lock
       [] { shared = 6; }); // racy_one_lock
}
CASE(racy_two_locks) {
  both([] { std::lock_guard held(lock); shared = 7; }, // racy_two_locks
       [] { std::lock_guard held(other_lock); shared = 8; }); // racy_two_locks
}
CASE(racy_after_unlock) {
  both([] { lock.lock(); lock.unlock(); shared = 9; }, // racy_after_unlock
       [] { std::lock_guard held(lock); shared = 10; }); // racy_after_unlock
}
CASE(racy_read_lock) {
  auto add = [] { pthread_rwlock_rdlock(&shared_lock); shared += 2; pthread_rwlock_unlock(&shared_lock); }; // racy_read_lock
  both(add, add);
}
CASE(racy_atomic_and_plain) {
  both([] { __atomic_store_n(&shared, 1, __ATOMIC_SEQ_CST); }, // racy_atomic_and_plain
       [] { shared = 11; }); // racy_atomic_and_plain
}
CASE(racy_relaxed_flag) {
  std::atomic<int> flag(0);
  both([&] { shared = 12; flag.store(1, std::memory_order_relaxed); }, // racy_relaxed_flag
       [&] { if (flag.load(std::memory_order_acquire)) sink = shared; }); // racy_relaxed_flag
}
CASE(racy_vector) {
  std::vector<int> numbers(4);
  both([&] { numbers.pop_back(); }, // racy_vector
       [&] { sink = numbers.size(); }); // racy_vector
}
CASE(racy_destructor) {
  Base *volatile object = new Derived;
  both([&] { object->act(); }, // racy_destructor
       [&] { object->~Base(); });
  operator delete(object);
}
CASE(racy_before_join) {
  std::atomic<int> flag(0);
  std::thread thread([&] { shared = 13; pass(flag); }); // racy_before_join
  await(flag);
  sink = shared; // racy_before_join
  thread.join();
}

CASE(fine_mutex) {
  auto add = [] { std::lock_guard held(lock); shared++; };
  both(add, add);
}
CASE(fine_recursive_mutex) {
  std::recursive_mutex own;
  auto add = [&] { std::lock_guard outer(own), inner(own); shared++; };
  both(add, add);
}
CASE(fine_try_lock) {
  auto add = [] { if (lock.try_lock()) { shared++; lock.unlock(); } };
  both(add, add);
}
CASE(fine_read_write_lock) {
  both([] { pthread_rwlock_wrlock(&shared_lock); shared = 1; pthread_rwlock_unlock(&shared_lock); },
       [] { pthread_rwlock_rdlock(&shared_lock); sink = shared; pthread_rwlock_unlock(&shared_lock); });
}
CASE(fine_spin_lock) {
  pthread_spinlock_t spin;
  pthread_spin_init(&spin, 0);
  auto add = [&] { pthread_spin_lock(&spin); shared++; pthread_spin_unlock(&spin); };
  both(add, add);
}
CASE(fine_own_lock) {
  std::atomic_flag taken = ATOMIC_FLAG_INIT;
  auto add = [&] { while (taken.test_and_set()) {} shared++; taken.clear(); };
  both(add, add);
}
CASE(fine_atomic_counter) {
  auto add = [] { __atomic_fetch_add(&shared, 1, __ATOMIC_RELAXED); };
  both(add, add);
}
CASE(fine_release_acquire) {
  std::atomic<int> flag(0);
  both([&] { shared = 1; flag.store(1, std::memory_order_release); },
       [&] { if (flag.load(std::memory_order_acquire)) sink = shared; });
}
CASE(fine_semaphore) {
  sem_t ready;
  sem_init(&ready, 0, 0);
  both([&] { shared = 1; sem_post(&ready); }, [&] { sem_wait(&ready); sink = shared; });
}
CASE(fine_pipe) {
  int ends[2];
  sink = pipe(ends);
  both([&] { shared = 1; (void)!write(ends[1], "x", 1); },
       [&] { char byte; (void)!read(ends[0], &byte, 1); sink = shared; });
  close(ends[0]), close(ends[1]);
}
CASE(fine_condition) {
  std::condition_variable changed;
  bool is_ready = false;
  std::thread thread([&] { shared = 1; std::lock_guard held(lock); is_ready = true; changed.notify_one(); });
  std::unique_lock held(lock);
  changed.wait(held, [&] { return is_ready; });
  sink = shared;
  thread.join();
}
CASE(fine_barrier) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  std::thread thread([&] { shared = 1; pthread_barrier_wait(&barrier); });
  pthread_barrier_wait(&barrier);
  sink = shared;
  thread.join();
}
CASE(fine_once) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  auto use = [] { pthread_once(&once, [] { shared = 1; }); volatile long copy = shared; };
  both(use, use);
}
CASE(fine_static_local) {
  auto use = [] { static long value = getpid(); volatile long copy = value; };
  both(use, use);
}
CASE(fine_start_and_join) {
  shared = 1;
  std::thread([] { shared++; }).join();
  sink = shared;
}
CASE(fine_reads) {
  auto look = [] { volatile long copy = shared; };
  both(look, look);
}
CASE(fine_neighbours) { both([] { text[0] = 1; }, [] { text[1] = 2; }); }
CASE(fine_thread_local) {
  static thread_local volatile int own;
  both([] { own = 1; }, [] { own = 2; });
}
CASE(fine_heap_reuse) {
  auto churn = [] { auto block = (volatile char *)malloc(32); block[0] = 1; free((void *)block); };
  both(churn, churn);
}
CASE(fine_shared_pointer) {
  auto owner = std::make_shared<long>(1);
  std::weak_ptr<long> watcher = owner;
  both([&] { sink = watcher.expired(); watcher.reset(); }, [&] { owner.reset(); });
}
__attribute__((no_sanitize("thread"), noinline)) static void unchecked() { shared++; }
CASE(fine_unchecked) { both(unchecked, unchecked); }
CASE(fine_detached) {
  std::thread([] {}).detach();
}
// clang-format on

extern "C" int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  for (int index = 0; index < count; index++)
    if (size >= strlen(cases[index].name) && !memcmp(data, cases[index].name, strlen(cases[index].name)))
      cases[index].run();
  return 0;
}
