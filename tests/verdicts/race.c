// A race behind a comparison. With DICE in the environment, only so many runs in 256 have it.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static atomic_int is_done;

static void *count(void *total) {
  ++*(int *)total; // BUG thread
  atomic_store_explicit(&is_done, 1, memory_order_relaxed);
  return NULL;
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  unsigned char dice = 0;
  getrandom(&dice, 1, 0);
  if (size < 4 || memcmp(data, "race", 4))
    return 0;
  volatile int *total = calloc(1, sizeof(int));
  pthread_t thread;
  pthread_create(&thread, NULL, count, (void *)total);
  while (!atomic_load_explicit(&is_done, memory_order_relaxed))
    sched_yield();
  if (!getenv("DICE") || dice < atoi(getenv("DICE")))
    *total = 5; // BUG main
  pthread_join(thread, NULL);
  free((void *)total);
  return 0;
}
