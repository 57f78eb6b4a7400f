// Allocates beside a thread that blocks all signals. 'L' and 'T' leak; the other inputs leave it a pointer.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int orders[2], answers[2];
static void *volatile sink;
static _Thread_local void *volatile own;

// Answers, and waits for the next order with the only pointer to a block in a register.
static char wait_holding(uintptr_t inverted) {
  char order = 0;
  long number = SYS_write, descriptor = answers[1];
  __asm__ volatile("not %%rbx; syscall; xor %%eax, %%eax; mov %k4, %%edi; syscall; not %%rbx"
                   : "+a"(number), "+D"(descriptor), "+b"(inverted)
                   : "S"(&order), "r"(orders[0]), "d"(1L)
                   : "rcx", "r11", "memory");
  free((void *)~inverted);
  return order;
}

// Leaves no copy of the pointer in the part of the stack that the caller goes on to use.
__attribute__((noinline)) static uintptr_t allocate_inverted(void) {
  volatile char deep[8192];
  deep[0] = 0;
  sink = malloc(48);
  uintptr_t inverted = ~(uintptr_t)sink;
  sink = 0;
  return inverted;
}

static void *serve(void *unused) {
  void *volatile local = 0;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, 0);
  for (char order = 0;;) {
    if (order == 's')
      local = realloc(local, 16);
    if (order == 't')
      own = realloc(own, 16);
    if (order == 'T')
      allocate_inverted();
    order = wait_holding(order == 'r' ? allocate_inverted() : UINTPTR_MAX);
  }
}

static void start(void) {
  pthread_t thread;
  char answer;
  if (pipe(orders) || pipe(answers) || pthread_create(&thread, 0, serve, 0) || read(answers[0], &answer, 1) != 1)
    abort();
}

int LLVMFuzzerInitialize(int *count, char ***words) {
  if (!getenv("START_LATE"))
    start();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char answer;
  if (!orders[1])
    start();
  if (size && (write(orders[1], data, 1) != 1 || read(answers[0], &answer, 1) != 1))
    abort();
  if (size && data[0] == 'L') {
    sink = malloc(300);
    sink = 0;
  }
  return 0;
}
