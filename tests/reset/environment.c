// Aborts unless each input sees the stack, the process and the executable that set-up saw. '#' is a bug.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : abort())

extern void *__libc_stack_end;

static pid_t process, parent;
static char *set_up_frame, executable[PATH_MAX];
static volatile sig_atomic_t signals;
static volatile int sink;

static void count(int signal) { signals++; }

static void check_stack(void) {
  char *here = __builtin_frame_address(0), *bottom;
  size_t size;
  pthread_attr_t attributes;
  struct rlimit limit;
  CHECK(!pthread_getattr_np(pthread_self(), &attributes));
  pthread_attr_getstack(&attributes, (void **)&bottom, &size);
  pthread_attr_destroy(&attributes);
  getrlimit(RLIMIT_STACK, &limit);
  CHECK(bottom + (1 << 20) < here && here < bottom + size && size <= limit.rlim_cur);
  CHECK((size_t)((char *)__libc_stack_end - here) < 1 << 20 && labs(set_up_frame - here) < 1 << 20);
}

static void check_process(void) {
  CHECK(getpid() == process && gettid() == process && syscall(SYS_gettid) == process && getppid() == parent);
  signals = 0;
  CHECK(!kill(process, SIGUSR1) && !raise(SIGUSR1) && !syscall(SYS_tgkill, process, process, SIGUSR1));
  CHECK(signals == 3);
  char path[64], byte = 0;
  int file = memfd_create("input", 0);
  CHECK(write(file, "x", 1) == 1);
  snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", process, process, file);
  FILE *stream = fopen(path, "r");
  CHECK(stream && fread(&byte, 1, 1, stream) == 1 && byte == 'x');
  fclose(stream);
  close(file);
}

static void check_executable(void) {
  char path[PATH_MAX] = "", link[64];
  struct stat opened, built;
  CHECK(readlink("/proc/self/exe", path, sizeof path) > 0 && !strcmp(path, executable));
  snprintf(link, sizeof link, "/proc/%d/exe", getpid());
  CHECK(realpath(link, path) && !strcmp(path, executable));
  CHECK(realpath((char *)getauxval(AT_EXECFN), path) && !strcmp(path, executable));
  int file = open("/proc/self/exe", O_RDONLY);
  CHECK(!fstat(file, &opened) && !stat(executable, &built) && opened.st_ino == built.st_ino);
  close(file);
}

static void check_child(void) {
  int status;
  if (!fork())
    _exit(getppid() == process && getpid() != process ? 0 : 1);
  CHECK(wait(&status) > 0 && status == 0);
}

int LLVMFuzzerInitialize(int *count_of_words, char ***words) {
  process = getpid(), parent = getppid(), set_up_frame = __builtin_frame_address(0);
  CHECK(realpath((*words)[0], executable) && strstr(executable, "/environment"));
  signal(SIGUSR1, count);
  check_stack();
  check_executable();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  check_stack();
  check_process();
  check_executable();
  if (size == 5 && !memcmp(data, "child", 5))
    check_child();
  if (size && data[0] == '#')
    sink = data[size];
  return 0;
}
