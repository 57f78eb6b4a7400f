// Does what its input says, a word and perhaps a path or a number, and aborts if that worked. With MISCHIEF set,
// it is a harness with a bug, in which one input in ODDS does what MISCHIEF says. With -DMAIN it is a program
// that does nothing unless it can read the files that its arguments name.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static volatile unsigned sink;

// The start of the memory that the fuzzer shares with this process, which is its largest shared mapping.
static volatile uint8_t *shared_memory(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[512];
  unsigned long start, end, found = 0;
  while (maps && fgets(line, sizeof line, maps))
    if (strstr(line, "memfd:asiago") && sscanf(line, "%lx-%lx", &start, &end) == 2 && end - start > 1 << 30)
      found = start;
  if (maps) fclose(maps);
  return (volatile uint8_t *)found;
}

__attribute__((no_sanitize("address", "undefined"))) static void scribble(size_t from, size_t len, unsigned seed) {
  volatile uint8_t *shared = shared_memory();
  for (size_t at = from; shared && at < from + len; at++) shared[at] = seed ? (seed = seed * 69069 + 1) >> 24 : 0;
}

// Sends a byte to a Unix socket, which it first binds itself if it `is_own`. An abstract name starts with @.
static int send_locally(const char *name, int type, int is_own) {
  struct sockaddr_un address = {AF_UNIX};
  strcpy(address.sun_path, name);
  if (name[0] == '@') address.sun_path[0] = 0;
  socklen_t len = sizeof address.sun_family + strlen(name);
  struct iovec byte = {"x", 1};
  struct msghdr message = {&address, len, &byte, 1};
  int own = socket(AF_UNIX, type, 0), fd = socket(AF_UNIX, type, 0);
  int is_there = !is_own || (bind(own, (struct sockaddr *)&address, len) == 0 && listen(own, 1) == 0);
  int is_sent = type == SOCK_DGRAM ? sendmsg(fd, &message, 0) == 1
                                   : connect(fd, (struct sockaddr *)&address, len) == 0 && write(fd, "x", 1) == 1;
  if (is_own) unlink(name);
  close(own), close(fd);
  return is_there && is_sent;
}

// Returns whether it worked.
static int obey(const char *order, unsigned seed) {
  char word[16] = "", rest[256] = "";
  sscanf(order, "%15s %255s", word, rest);
  if (!strcmp(word, "write")) {
    int fd = open(rest, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return fd >= 0 && write(fd, "x", 1) == 1 && close(fd) == 0;
  } else if (!strcmp(word, "unsupervised")) {
    // As the runtime opens the input file. The sixth argument comes first in the order, then the path.
    char *path;
    unsigned long sixth = strtoul(rest, &path, 16);
    return close(syscall(SYS_open, path, O_WRONLY | O_CREAT, 0600, 0, 0, sixth)) == 0;
  } else if (!strcmp(word, "remove")) {
    return unlink(rest) == 0;
  } else if (!strcmp(word, "temporary")) {
    snprintf(rest, sizeof rest, "%s/XXXXXX", getenv("TMPDIR"));
    return close(mkstemp(rest)) == 0;
  } else if (!strcmp(word, "litter")) {
    // Gives up once the folder holds 32 MiB from earlier runs.
    int fd = open("litter", O_WRONLY | O_CREAT, 0600);
    off_t end = lseek(fd, 0, SEEK_END);
    if (end > 32 << 20 || posix_fallocate(fd, end, 1 << 16) != 0) abort();
    close(fd);
    usleep(5000);
  } else if (!strcmp(word, "connect")) {
    struct sockaddr_in address = {AF_INET, htons(atoi(rest)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), result = connect(fd, (struct sockaddr *)&address, sizeof address);
    close(fd);
    return result == 0;
  } else if (!strcmp(word, "udp")) {
    struct sockaddr_in address = {AF_INET, htons(atoi(rest)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    return sendto(fd, "x", 1, 0, (struct sockaddr *)&address, sizeof address) == 1 && close(fd) == 0;
  } else if (!strcmp(word, "netlink")) {
    return close(socket(AF_NETLINK, SOCK_RAW, 0)) == 0;
  } else if (!strcmp(word, "stream") || !strcmp(word, "datagram") || !strcmp(word, "own")) {
    return send_locally(rest, word[0] == 'd' ? SOCK_DGRAM : SOCK_STREAM, word[0] == 'o');
  } else if (!strcmp(word, "pair")) {
    int ends[2];
    struct iovec byte = {"x", 1};
    struct msghdr message = {NULL, 0, &byte, 1};
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) != 0) return 0;
    return sendmsg(ends[0], &message, 0) == 1 && close(ends[0]) == 0 && close(ends[1]) == 0;
  } else if (!strcmp(word, "chmod")) {
    return chmod(rest, 0400) == 0;
  } else if (!strcmp(word, "environment")) {
    return getenv(rest) != NULL;
  } else if (!strcmp(word, "fork")) {
    // A daemon, in a session of its own.
    if (fork() == 0) {
      setsid();
      if (fork() == 0) sleep(120);
      _exit(0);
    }
    usleep(2000);
  } else if (!strcmp(word, "flood")) {
    static char noise[1 << 16];
    for (int turn = 0; turn < 64; turn++) sink = write(1 + turn % 2, noise, sizeof noise);
  } else if (!strcmp(word, "close")) {
    for (int fd = 0; fd < 1024; fd++) close(fd);
  } else if (!strcmp(word, "eat")) {
    for (;;) sink = (uintptr_t)memset(malloc(1 << 20), 1, 1 << 20);
  } else if (!strcmp(word, "hang")) {
    sigset_t all;
    sigfillset(&all);
    // Otherwise each try to confirm it would wait five seconds for a stack.
    sigdelset(&all, SIGABRT);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (;;) sleep(1);
  } else if (!strcmp(word, "scribble")) {
    // The header, with zeros or noise; or some of the header, the tables behind it, and what has been seen.
    if (seed % 4 < 2) scribble(0, 8192, seed % 4 * seed);
    else scribble(seed % 4 == 2 ? seed / 4 % 160 : seed / 4 % 700 * 1024, seed % 4 == 2 ? 8 : 8192, seed);
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char order[300] = "";
  memcpy(order, data, size < sizeof order ? size : sizeof order - 1);
  const char *mischief = getenv("MISCHIEF");
  if (!mischief) {
    // It takes a bug to show from outside what worked.
    if (obey(order, 0)) abort();
    return 0;
  }
  uint64_t sum = size;
  for (size_t at = 0; at < size; at++) sum = (sum * 131 + data[at]) % 1000003;
  if (size >= 4 && !memcmp(data, "RIND", 4)) sink = data[size]; // BUG behind
  if (sum % atoi(getenv("ODDS")) == 1) obey(mischief, sum / 64);
  return 0;
}

#ifdef MAIN
int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    const char *path = strchr(argv[index], '=') ? strchr(argv[index], '=') + 1 : argv[index];
    if (access(path + (path[0] == '-' ? 2 : 0), R_OK) != 0) return 1;
  }
  uint8_t input[300];
  ssize_t size = read(0, input, sizeof input);
  return LLVMFuzzerTestOneInput(input, size < 0 ? 0 : size);
}
#endif
