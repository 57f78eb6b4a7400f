// Faults behind handlers of the program's own. The first byte of the input chooses the handler.
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int how;
static sigjmp_buf way_out;
static volatile char *page;
static volatile int zero;

static void handle(int number) {
  switch (how) {
  case 'e':
    exit(0);
  case 'l':
    errx(1, "sorry");
  case 'a':
    abort();
  case 'r':
    signal(number, SIG_DFL);
    raise(number);
    return;
  case 'd':
    signal(number, SIG_DFL);
    return;
  case 'J':
    siglongjmp(way_out, 1);
  case 'M':
    mprotect((void *)page, 4096, PROT_READ | PROT_WRITE);
    return;
  default:
    _exit(3);
  }
}

static int recurse(volatile int depth) {
  zero += recurse(depth + 1);
  return depth;
}

// Its frame covers that of a handler that has jumped out, and leaves it as it was.
__attribute__((noinline)) static void leave(void) {
  volatile char untouched[100000];
  untouched[0] = 1;
  _exit(3);
}

int main(void) {
  how = getchar();
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction action = {.sa_handler = handle}, old;
  if (sigaction(SIGSEGV, &action, 0) || sigaction(SIGSEGV, 0, &old) || old.sa_handler != handle)
    abort();
  signal(SIGFPE, handle);
  if (sigsetjmp(way_out, 1))
    leave();
  if (how == 's')
    recurse(0);
  else if (how == 'f')
    zero = how / zero;
  else if (how == 'K')
    raise(SIGSEGV);
  else
    *page = 1; // the fault
  leave();
}
