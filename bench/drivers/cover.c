/* Runs a corpus through a harness that is built for llvm-cov.
 *
 * A child runs the inputs in turn. If one crashes or hangs, the child writes its profile, and a
 * new child goes on after it. */
#include "driver.h"
#include <signal.h>
#include <sys/wait.h>

enum { TIMEOUT_S = 5 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __llvm_profile_write_file(void);

static _Noreturn void finish(int number) {
  __llvm_profile_write_file();
  _exit(0);
}

static void finish_on_signals(void) {
  static char room[1 << 18];
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
  const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaction(numbers[i], &(struct sigaction){.sa_handler = finish, .sa_flags = SA_ONSTACK}, NULL);
}

int main(void) {
  size_t count;
  char **paths = input_paths(&count);
  volatile size_t *next = reserve(sizeof *next, MAP_SHARED);
  while (*next < count) {
    pid_t child = fork();
    if (child < 0) die("fork");
    if (child == 0) {
      finish_on_signals();
      while (*next < count) {
        size_t size;
        char *input = load(paths[(*next)++], &size);
        alarm(TIMEOUT_S);
        LLVMFuzzerTestOneInput((const uint8_t *)input, size);
        munmap(input, size + 1);
      }
      alarm(0);
      finish(0);
    }
    waitpid(child, NULL, 0);
  }
  _exit(0);
}
