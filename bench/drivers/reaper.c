/* Runs a command and waits for its orphans too, so that the CPU time of this process's children is
 * that of the whole tree. SIGINT is passed on, and so is the command's exit code. */
#include "driver.h"
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static pid_t command;

static void pass_on(int number) { kill(command, number); }

int main(int count, char **words) {
  if (count < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1)) die("reaper");
  command = fork();
  if (command < 0) die("fork");
  if (command == 0) {
    execvp(words[1], words + 1);
    die(words[1]);
  }
  signal(SIGINT, pass_on);
  int status, code = 0;
  for (pid_t ended; (ended = wait(&status)) > 0 || errno == EINTR;)
    if (ended == command) code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return code;
}
