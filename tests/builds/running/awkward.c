/* Does what the input's first byte says. Only 'n' can be a bug, and only under its own name. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate(void *unused) {
  for (int round = 0; round < 20000; round++) {
    void *volatile block = malloc(round % 300);
    free(block);
  }
  return unused;
}

static void *idle(void *unused) {
  for (allocate(unused);;)
    pause();
}

__attribute__((constructor)) static void start(void) {
  pthread_t thread;
  if (getenv("EARLY_THREAD"))
    pthread_create(&thread, NULL, idle, NULL);
}

static void fork_among_threads(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, allocate, NULL);
  for (int round = 0; round < 5; round++) {
    if (!fork()) {
      void *volatile block = malloc(100);
      _exit(!block);
    }
    wait(NULL);
  }
  pthread_join(thread, NULL);
}

/* The child is this very executable, and the second byte chooses its path. */
static void execute(char *path, char choice) {
  if (!fork())
    _exit(execl("/proc/self/exe", path, (char[]){choice, 0}, NULL));
  int status;
  wait(&status);
  if (status)
    abort();
}

static int compare(const void *left, const void *right) { return *(const char *)left - *(const char *)right; }

int main(int count, char **arguments) {
  if (count > 1) {
    for (volatile int left = arguments[1][0]; left > '0'; left--)
      ;
    return 0;
  }
  char input[8] = "";
  fread(input, 1, sizeof input - 1, stdin);
  if (input[0] == 'f')
    fork_among_threads();
  if (input[0] == 'x')
    execute(arguments[0], input[1]);
  if (input[0] == 's')
    qsort(input, strlen(input), 1, compare);
  if (input[0] == 'n' && strstr(arguments[0], "/second-name"))
    abort();
}
