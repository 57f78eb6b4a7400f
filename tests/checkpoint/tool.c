/* Maps a database and sets up an interpreter before it reads its input, from a file or from standard input. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "library.h"

enum { ROOM = 32 << 20 };

int main(int count, char **arguments) {
  char text[64] = "";
  Interpreter interpreter;
  int source = open(arguments[0], O_RDONLY);
  volatile char *database = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, source, 0);
  interpreter_init(&interpreter);
  char *volatile buffer = calloc(1, ROOM);
  printf("ready\n");
  /* What one run leaves changes the start of the next. */
  volatile int is_first = 0;
  if (getenv("KEEPS_A_FILE") && access("visited", F_OK)) is_first = 1;
  /* Each run needs a file of its own. */
  FILE *output = getenv("WRITES_FIRST") ? tmpfile() : NULL;
  struct stat status = {0};
  if (count > 1 && (stat(arguments[1], &status) || status.st_size == 1)) return 1;
  if (!fgets(text, sizeof text, count > 1 ? fopen(arguments[1], "r") : stdin)) text[0] = 0;

  char first = 0;
  if (read(source, &first, 1) != 1 || first != database[0]++) abort();
  if (output && (fputs(text, output), fflush(output), fstat(fileno(output), &status), status.st_size != strlen(text)))
    abort();
  if (is_first) close(creat("visited", 0600));
  close(source);
  munmap((void *)database, 4096);
  if (buffer[ROOM / 2]++) abort();
  if (text[0] == 'Z') memset(buffer, 0, ROOM);
  if (text[0] != 'L') free(buffer);
  if (text[0] == 'F') return buffer[ROOM / 2];
  buffer = NULL;
  if (text[0] == 'p') return database[0];
  /* What an open frame holds is no leak. */
  if (text[0] == 'x') exit(0);
  interpreter_run(&interpreter, text);
  interpreter_close(&interpreter);
  return 0;
}
