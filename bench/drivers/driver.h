/* What the drivers share. They are compiled without instrumentation. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static inline _Noreturn void die(const char *what) {
  perror(what);
  _exit(2);
}

static inline const char *setting(const char *name) {
  const char *value = getenv(name);
  if (!value) {
    fprintf(stderr, "%s is not set: start this program through `python3 -m bench`\n", name);
    _exit(2);
  }
  return value;
}

/* Zeroed memory outside the sanitizer's heap, which the drivers must not disturb. */
static inline void *reserve(size_t size, int sharing) {
  void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  return memory;
}

/* A file's content with a zero byte after it. */
static inline char *load(const char *path, size_t *size) {
  static struct stat status;
  int file = open(path, O_RDONLY);
  if (file < 0 || fstat(file, &status)) die(path);
  char *content = reserve(status.st_size, MAP_PRIVATE);
  if (read(file, content, status.st_size) != status.st_size) die(path);
  close(file);
  *size = status.st_size;
  return content;
}

/* The lines of the file that BENCH_INPUTS names: one path each. */
static inline char **input_paths(size_t *count) {
  size_t size;
  char *text = load(setting("BENCH_INPUTS"), &size), *start = text;
  char **paths = reserve(size * sizeof *paths, MAP_PRIVATE);
  *count = 0;
  for (char *at = text; at < text + size; at++) {
    if (*at != '\n') continue;
    *at = 0;
    paths[(*count)++] = start;
    start = at + 1;
  }
  return paths;
}
