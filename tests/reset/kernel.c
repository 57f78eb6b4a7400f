// Memory that the kernel writes or treats specially. It aborts if a reset is wrong about the program's bytes,
// and traps on a '!' once it has seen that a reset left the kernel's alone.
#define _GNU_SOURCE
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNATURE 0x53053053

extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

static struct {
  _Alignas(64) uint32_t rseq[8];
  volatile int neighbor;
} own;

static volatile uint32_t *rseq;
static volatile char *wiped, *not_inherited;

static char *advised(int advice) {
  char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (madvise(page, 4096, advice))
    abort();
  *page = 1;
  return page;
}

int LLVMFuzzerInitialize(int *count, char ***words) {
  if (&__rseq_size && __rseq_size)
    rseq = (uint32_t *)((char *)__builtin_thread_pointer() + __rseq_offset);
  else if (!syscall(SYS_rseq, own.rseq, sizeof own.rseq, 0, SIGNATURE))
    rseq = own.rseq;
  else
    abort();
  wiped = advised(MADV_WIPEONFORK);
  not_inherited = advised(MADV_DONTFORK);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (own.neighbor++ || (*wiped)++ || (*not_inherited)++ != 1)
    abort();
  // The last byte of the area is padding, which the kernel neither reads nor writes.
  if (((volatile char *)rseq)[31] && data[0] == '!')
    __builtin_trap();
  ((volatile char *)rseq)[31] = 1;
  return 0;
}
