/* A library whose code is resolved before anything else runs, and which then takes one of the runtime's addresses. */
#include <sys/mman.h>
#include <sys/syscall.h>

static int nothing(void) { return 42; }

static void *resolve(void) {
  register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, file __asm__("r8") = -1, offset __asm__("r9") = 0;
  long number = SYS_mmap;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(0x580100000000), "S"(4096), "d"(PROT_READ), "r"(flags), "r"(file), "r"(offset)
                   : "rcx", "r11", "memory");
  return nothing;
}

int relay(void) __attribute__((ifunc("resolve")));
