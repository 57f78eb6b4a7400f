// Under TSan, most inputs wait for ever, as in a program whose signal TSan loses. One has a race.
#include <pthread.h>
#include <unistd.h>

extern void __tsan_init(void) __attribute__((weak));

static volatile int total;

static void *count(void *unused) {
  total++;
  return NULL;
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  pthread_t thread;
  pthread_create(&thread, NULL, count, NULL);
  if (size == 9 && data[0] == 'r')
    total = 5;
  pthread_join(thread, NULL);
  for (size_t at = 0; at < size; at++)
    while (data[at] == 'w' && __tsan_init)
      pause();
  return 0;
}
