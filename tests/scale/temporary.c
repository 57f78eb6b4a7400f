// Uses temporary files in the way, and in the folder, that its input names: "WAY FOLDER NAME". It aborts if all
// went as it would without a sandbox, and otherwise prints the line that did not.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEED(condition) \
  if (!(condition)) return fprintf(stderr, "line %d failed: %m\n", __LINE__), 0

static char folder[100], name[100];

// The path of NAME in FOLDER, with an ending.
static char *at(const char *ending) {
  static char paths[4][300];
  static unsigned turn;
  char *path = paths[turn++ % 4];
  snprintf(path, sizeof paths[0], "%s/%s%s", folder, name, ending);
  return path;
}

static int put(const char *path, const char *mode, const char *text) {
  FILE *file = fopen(path, mode);
  return file && fputs(text, file) >= 0 && fclose(file) == 0;
}

static int holds(const char *path, const char *text) {
  char found[64] = "";
  int fd = open(path, O_RDONLY);
  return fd >= 0 && read(fd, found, sizeof found - 1) >= 0 && close(fd) == 0 && !strcmp(found, text);
}

static int is_missing(const char *path) { return access(path, F_OK) != 0 && errno == ENOENT; }

static int files(void) {
  struct stat status;
  char unique[300], text[300];
  int fd = mkstemp(strcpy(unique, at("-XXXXXX")));
  NEED(fd >= 0 && write(fd, "one", 3) == 3 && close(fd) == 0 && holds(unique, "one"));
  NEED(rename(unique, at("")) == 0 && is_missing(unique) && put(at(""), "a", "two") && holds(at(""), "onetwo"));
  NEED(open(at(""), O_WRONLY | O_CREAT | O_EXCL, 0600) < 0 && errno == EEXIST);
  NEED(truncate(at(""), 4) == 0 && chmod(at(""), 0640) == 0);
  NEED(utimensat(AT_FDCWD, at(""), (struct timespec[]){{5}, {7}}, 0) == 0 && stat(at(""), &status) == 0);
  NEED(status.st_size == 4 && status.st_mode == (S_IFREG | 0640) && status.st_mtime == 7);

  umask(027);
  NEED(mkdir(at(".d"), 0777) == 0 && stat(at(".d"), &status) == 0 && status.st_mode == (S_IFDIR | 0750));
  NEED(symlink(at(""), at(".d/soft")) == 0 && link(at(""), at(".d/hard")) == 0 && holds(at(".d/soft"), "onet"));
  NEED(realpath(at(".d/../"), text) && realpath(at(".d/soft"), text) && !strcmp(text, at("")));
  NEED(rmdir(at(".d")) != 0 && errno == ENOTEMPTY);
  NEED((fd = open(at(".d"), O_PATH)) >= 0 && unlinkat(fd, "soft", 0) == 0 && close(fd) == 0);
  glob_t found;
  NEED(glob(at("*"), 0, NULL, &found) == 0 && found.gl_pathc == 2);
  globfree(&found);
  NEED(remove(at(".d/hard")) == 0 && remove(at(".d")) == 0 && is_missing(at(".d")));

  NEED((fd = open(folder, O_TMPFILE | O_RDWR, 0600)) >= 0 && write(fd, "late", 4) == 4);
  sprintf(text, "/proc/self/fd/%d", fd);
  NEED(linkat(AT_FDCWD, text, AT_FDCWD, at(".late"), AT_SYMLINK_FOLLOW) == 0 && close(fd) == 0);
  NEED(holds(at(".late"), "late") && unlink(at(".late")) == 0);

  FILE *nameless = tmpfile();
  NEED(nameless && fputc('x', nameless) == 'x' && fclose(nameless) == 0);
  NEED((fd = shm_open(strcat(strcpy(text, name), ".shm"), O_RDWR | O_CREAT, 0600)) >= 0 && close(fd) == 0);
  sem_t *semaphore = sem_open(name, O_CREAT, 0600, 1);
  NEED(semaphore != SEM_FAILED && sem_close(semaphore) == 0);
  return 1;
}

// The calls that only the kernel can make.
static int processes(void) {
  NEED(put(at(".sh"), "w", "#!/bin/sh\necho ran >$1\n") && chmod(at(".sh"), 0700) == 0);
  NEED(mkfifo(at(".pipe"), 0600) == 0);
  // The folder for scratch files may forbid executing them.
  int may_execute = access(at(".sh"), X_OK) == 0, status;
  if (fork() == 0) {
    if (may_execute) execl(at(".sh"), "script", at(".pipe"), NULL);
    _exit(!put(at(".pipe"), "w", may_execute ? "failed" : "ran\n"));
  }
  NEED(holds(at(".pipe"), "ran\n") && wait(&status) > 0 && status == 0 && unlink(at(".pipe")) == 0);
  NEED(mkdir(at(".d"), 0700) == 0 && chdir(at(".d")) == 0 && put("in", "w", "1") && holds(at(".d/in"), "1"));
  NEED(chdir(folder) == 0 && put(name, "w", "2") && holds(at(""), "2"));
  NEED(unlink(at(".d/in")) == 0 && rmdir(at(".d")) == 0);
  return 1;
}

static int sockets(void) {
  struct sockaddr_un address = {AF_UNIX};
  strcpy(address.sun_path, at(""));
  int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
  NEED(bind(server, (struct sockaddr *)&address, sizeof address) == 0 && listen(server, 1) == 0);
  NEED(connect(client, (struct sockaddr *)&address, sizeof address) == 0 && unlink(at("")) == 0);
  return close(server) == 0 && close(client) == 0;
}

// NAME is a folder of the user's, in which the files a to d hold "old".
static int existing(void) {
  NEED(holds(at("/a"), "old") && put(at("/a"), "a", "er") && holds(at("/a"), "older"));
  NEED(put(at("/b"), "w", "new") && holds(at("/b"), "new") && unlink(at("/b")) == 0 && is_missing(at("/b")));
  NEED(rename(at("/c"), at("/e")) == 0 && is_missing(at("/c")) && holds(at("/e"), "old"));
  NEED(chmod(at("/d"), 0400) == 0 && holds(at("/d"), "old") && unlink(at("/d")) == 0 && is_missing(at("/d")));
  NEED(mkdir(at(""), 0700) != 0 && errno == EEXIST && put(at("/d"), "wx", "own") && holds(at("/d"), "own"));
  return 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char order[300] = "", way[16];
  memcpy(order, data, size < sizeof order ? size : sizeof order - 1);
  if (sscanf(order, "%15s %99s %99s", way, folder, name) != 3) return 0;
  if (!strcmp(way, "files") ? files() : !strcmp(way, "processes") ? processes()
      : !strcmp(way, "sockets") ? sockets() : !strcmp(way, "existing") && existing())
    abort();
  return 0;
}
