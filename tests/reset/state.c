/* Each run first aborts if it sees anything of an earlier one, then changes what its input names. Built with
   -DWITH_MAIN it reads standard input and may exit. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : abort())
#define WHERE ((void *)0x200000000000)

static volatile int global = 7, handled, exiting;
static volatile char table[1 << 16];
static __thread volatile int per_thread;
static char *from_set_up, *large_from_set_up;
static int set_up_fd, first_random, first_free_fd;
static char folder[4096];
static void *volatile sink;

static int free_fd(void) {
  int fd = dup(2);
  close(fd);
  return fd;
}

__attribute__((constructor)) static void set_up(void) {
  from_set_up = strdup("set-up");
  large_from_set_up = calloc(1, 32 << 20);
  set_up_fd = open("/proc/self/exe", O_RDONLY);
  first_free_fd = free_fd();
  first_random = rand();
  srand(1);
  umask(022);
  EXPECT(getcwd(folder, sizeof folder));
}

static void expect_pristine_memory(unsigned slot) {
  EXPECT(global == 7 && !per_thread && !handled && !exiting && !table[slot * 256]);
  EXPECT(!strcmp(from_set_up, "set-up") && !large_from_set_up[slot << 17]);
  EXPECT(rand() == first_random && !getenv("LEFT_BEHIND") && !__fpending(stdout));
  EXPECT(!strcmp(setlocale(LC_ALL, NULL), "C") && !strcmp(tzname[0], "GMT") && fegetround() == FE_TONEAREST);
  char *volatile block = malloc(10000), *volatile zeros = calloc(1, 100);
  EXPECT(block[0] == (char)0xbe && !block[9999] && !zeros[99]);
  block[0] = block[9999] = zeros[99] = 1;
  free(block);
  free(zeros);
}

static void expect_pristine_process(void) {
  char text[4096];
  struct sigaction action;
  sigset_t mask;
  EXPECT(free_fd() == first_free_fd && fcntl(1, F_GETFD) >= 0);
  EXPECT(read(set_up_fd, text, 4) == 4 && !memcmp(text, "\177ELF", 4));
  EXPECT(!sigaction(SIGUSR1, NULL, &action) && action.sa_handler == SIG_DFL);
  EXPECT(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGUSR2));
  EXPECT(msync(WHERE, 4096, MS_ASYNC) == -1 && errno == ENOMEM);
  EXPECT(!strcmp(getcwd(text, sizeof text), folder) && umask(022) == 022 && alarm(0) == 0);
}

static void on_signal(int signal) { handled = getpid() > 0; }
static void on_exit_call(void) { EXPECT(!exiting++); }
static void *in_thread(void *unused) { return malloc(1); }

static int overflows(const void *a, const void *b) {
  char *volatile block = malloc(4);
  return block[4];
}

static int faults(const void *a, const void *b) { return *(volatile int *)sink; }

/* Its locals stay on the real stack. */
__attribute__((noinline, no_sanitize("address"))) static void use_stack(int writes) {
  volatile char bytes[40000];
  for (volatile int at = 0; at < 30000; at += 5000) {
    if (writes) bytes[at] = 42;
    else EXPECT(bytes[at] != 42);
  }
}

static int recurse(volatile int depth) { return recurse(depth + 1) + depth; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  unsigned slot = data[1];
  int numbers[2] = {2, 1};
  sigset_t mask;
  expect_pristine_memory(slot);
  use_stack(0);
  /* The same edges whether or not it writes, so that new coverage does not give the write away. */
  table[slot * 256] = data[0] == 't';
  switch (data[0]) {
  case '?': expect_pristine_process(); break;
  case 'g': global++, per_thread++, from_set_up[0] = 'x'; break;
  case 'h': free(from_set_up), from_set_up = malloc(slot + 1); break;
  case 'H': large_from_set_up[slot << 17] = 1; break;
  case 'F': free(large_from_set_up); break;
  case 'k': use_stack(1); break;
  case 'p': printf("%s %f", from_set_up, 1.5); break;
  case 'l': setenv("TZ", "EST5EDT", 1), EXPECT(localtime(&(time_t){0})->tm_hour == 19); break;
  case 'L': EXPECT(setlocale(LC_ALL, "C.UTF-8")); break;
  case 'i': {
    iconv_t converter = iconv_open("UTF-16LE", "ISO-8859-2");
    char in[] = "\xb1", out[2], *from = in, *to = out;
    EXPECT(converter != (iconv_t)-1 && !iconv(converter, &from, &(size_t){1}, &to, &(size_t){2}) && out[0] == 5);
    iconv_close(converter);
    break;
  }
  case 'e': setenv("LEFT_BEHIND", "1", 1), srand(slot + 2), fesetround(FE_UPWARD); break;
  case 'f': sink = fopen("/dev/null", "r"), close(set_up_fd), fclose(stdout); break;
  case 'm': EXPECT(mmap(WHERE, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == WHERE); break;
  case 'd': EXPECT(!chdir("/")), umask(0), alarm(100); break;
  case 's':
    signal(SIGUSR1, on_signal), raise(SIGUSR1);
    sigfillset(&mask), sigprocmask(SIG_BLOCK, &mask, NULL), raise(SIGUSR2);
    EXPECT(handled);
    break;
  case 'q': qsort(numbers, 2, sizeof(int), overflows); break;
  case 'Q': qsort(numbers, 2, sizeof(int), faults); break;
  case 'r': global++, recurse(0); break;
  case 'w': for (global++;;) handled++;
  case 'x': atexit(on_exit_call), printf("unflushed"), exit(3);
  case 'X': global++, _exit(0);
  case 'T':
  case 'U': {
    pthread_t thread;
    void *block;
    EXPECT(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, &block));
    if (data[0] == 'T') free(block);
    break;
  }
  case 'C':
    if (!fork()) _exit(0);
    wait(NULL);
    break;
  }
  return 0;
}

#ifdef WITH_MAIN
int main(int count, char **arguments) {
  uint8_t data[8];
  if (count != 2 || strcmp(arguments[1], "word")) abort();
  arguments[1][0] = 'x';
  return LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, stdin));
}
#endif
