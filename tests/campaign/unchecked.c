// Does two things that asiago's runtime leaves to others: an overflow inside a function that only clang's
// runtime can be asked to check, and a fork, which a reset in place cannot undo.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size != 4) return 0;
  if (memcmp(data, "path", 4) == 0) {
    int ends[2], *waiting = malloc(2);
    pipe(ends);
    ioctl(ends[0], FIONREAD, waiting); // BUG ioctl
    free(waiting);
  } else if (memcmp(data, "fork", 4) == 0) {
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  return 0;
}
