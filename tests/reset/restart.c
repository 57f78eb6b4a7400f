// The first input that runs under fork takes its server with it, so the next server starts with a fork.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static int is_forked, runs, from_set_up;

static void note_fork(void) { is_forked = 1; }

int LLVMFuzzerInitialize(int *count, char ***words) {
  from_set_up = 1;
  return pthread_atfork(0, 0, note_fork);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (runs++ || !from_set_up)
    abort();
  if (is_forked && open(getenv("ONCE"), O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0) {
    kill(getppid(), SIGKILL);
    pause();
  }
  return 0;
}
