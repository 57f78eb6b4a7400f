// A small program whose habits and bug are chosen with -D. An input that starts with 'B' meets the bug.
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;
static volatile size_t eight = 8;
static char *volatile held;
char table[8];

__attribute__((noinline)) static void planted(uint8_t letter) {
#if defined(BUG_HEAP)
  held = malloc(8);
  held[eight] = 1;
  free(held);
#elif defined(BUG_FREED)
  held = calloc(8, 1);
  free(held);
  sink = held[1];
#elif defined(BUG_TWICE)
  held = malloc(8);
  free(held);
  free(held);
#elif defined(BUG_STACK)
  char local[8] = {0};
  held = local;
  sink = held[eight];
#elif defined(BUG_GLOBAL)
  held = table;
  held[eight] = 1;
#elif defined(BUG_STRING)
  held = malloc(8);
  memset(held, 'x', 8);
  sink = (int)strlen(held);
  free(held);
#elif defined(BUG_ADD)
  sink = INT_MAX - 9 + letter;
#elif defined(BUG_LEAK)
  // Several, since a register or a dead stack slot may still point to the last.
  for (size_t index = 0; index < eight; index++) held = malloc(24);
#elif defined(BUG_WILD)
  held = (char *)(eight << 10);
  sink = *held;
#elif defined(BUG_STALE)
  // Only a later input of the same process reads what this one frees.
  static char *volatile last;
  if (last) sink = last[0];
  last = calloc(8, 1);
  free(last);
#endif
  held = NULL;
  sink = letter;
}

static int first_byte(const uint8_t *data, size_t size) {
#if defined(TMPFILE) || defined(TEMPORARY_IN)
#ifdef TMPFILE
  FILE *file = tmpfile();
#else
  char path[] = TEMPORARY_IN "/habits-XXXXXX";
  int descriptor = mkstemp(path);
  FILE *file = descriptor < 0 ? NULL : fopen(path, "w+");
  if (descriptor >= 0) close(descriptor), unlink(path);
#endif
  if (!file) abort();
  fwrite(data, 1, size, file);
  rewind(file);
  int byte = fgetc(file);
  fclose(file);
  return byte;
#else
  return size > 0 ? data[0] : EOF;
#endif
}

static void *work(void *byte) {
#ifdef JUMP
  jmp_buf back;
  if (!setjmp(back)) longjmp(back, 1);
#endif
  if (*(int *)byte == 'B') planted('B');
  return NULL;
}

static void *idle(void *unused) {
  for (;;) pause();
  return unused;
}

static void count_signal(int number) { sink = number; }

static void give_up(int number) { abort(); }

static int is_enabled = 1;

static void set_up(int count, char **words) {
#ifdef ARGUMENT
  is_enabled = 0;
  for (int index = 1; index < count; index++) is_enabled |= strcmp(words[index], "--deep") == 0;
#endif
#ifdef BACKGROUND
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  pthread_detach(thread);
#endif
#ifdef HANDLERS
  signal(SIGURG, count_signal);
  signal(SIGSEGV, give_up);
#endif
}

static void consume(const uint8_t *data, size_t size) {
  if (!is_enabled) return;
#ifdef STATE
  static unsigned *counts;
  if (!counts) counts = calloc(256, sizeof *counts);
  sink = (int)++counts[size & 255];
#endif
#ifdef HANDLERS
  raise(SIGURG);
#endif
  int byte = first_byte(data, size);
#ifdef THREAD
  pthread_t thread;
  pthread_create(&thread, NULL, work, &byte);
  pthread_join(thread, NULL);
#else
  work(&byte);
#endif
}

#ifdef HARNESS
int LLVMFuzzerInitialize(int *count, char ***words) {
  set_up(*count, *words);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  consume(data, size);
  return 0;
}
#else
int main(int count, char **words) {
  set_up(count, words);
#ifdef FILE_ARGUMENT
  FILE *file = count > 1 ? fopen(words[count - 1], "rb") : NULL;
  if (!file) return 2;
#else
  FILE *file = stdin;
#endif
  uint8_t data[64];
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);
  consume(data, size);
  return 0;
}
#endif
