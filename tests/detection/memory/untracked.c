// Threads, mappings and signal handlers, which are replayed apart from the rest.
#include "../case.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static void *read_fresh_block(void *unused) {
  keep(hide((char *)malloc(4))[0]);
  return unused;
}

static _Thread_local char per_thread[64];

static void *leave_poison_behind(void *argument) {
  char area[4096];
  keep(hide(per_thread)[5]);
  memcpy(hide(per_thread), hide_pointer(area), sizeof per_thread);
  return argument;
}

static void *in_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  void *result;
  check(pthread_create(&thread, NULL, body, argument) == 0);
  check(pthread_join(thread, &result) == 0);
  return result;
}

BAD(used_in_a_thread, UNINITIALIZED) { in_thread(read_fresh_block, NULL); }

GOOD(threads_start_clean) {
  for (int i = 0; i < 3; i++)
    check(in_thread(leave_poison_behind, &i) == &i);
}

GOOD(thread_keys) {
  pthread_key_t key;
  check(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
}

GOOD(mapping_replaces_poisoned_one) {
  char *mapping = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(mapping, hide_pointer(malloc(100)), opaque(100));
  munmap(mapping, 4096);
  mapping = mmap(mapping, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  keep(mapping[50]);
}

static void on_signal(int number, siginfo_t *details, void *context) { check(details->si_signo == number && context); }

NOINLINE static void poison_stack(void) {
  char area[20000];
  hide_pointer(area);
}

GOOD(signal_details) {
  sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
  poison_stack();
  raise(SIGUSR2);
}
