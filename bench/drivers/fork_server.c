/* A fork server for an unmodified program, loaded with LD_PRELOAD.
 *
 * It takes the place of main, so linking, the sanitizer's set-up and constructors are paid once.
 * Each input runs in a child: its path replaces the argument @@, or it is stdin. Prints JSON with
 * each child's id and wait status, and the CPU time and page faults of the server and children.
 *
 * What libc reads or fills is static, because MSan takes the stack of uninstrumented code to hold
 * whatever was there before. */
#include "driver.h"
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>

typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);

enum { TIMEOUT_S = 2 };

static main_function *real_main;

struct cost {
  double cpu_s;
  long page_faults;
};

static struct cost cost_so_far(void) {
  static struct rusage usage;
  const int whose[] = {RUSAGE_SELF, RUSAGE_CHILDREN};
  struct cost cost = {0};
  for (int i = 0; i < 2; i++) {
    getrusage(whose[i], &usage);
    cost.cpu_s += usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
                  (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    cost.page_faults += usage.ru_minflt + usage.ru_majflt;
  }
  return cost;
}

static int serve(int argc, char **argv, char **environment) {
  size_t count;
  char **paths = input_paths(&count), **placeholder = NULL;
  struct {
    pid_t id;
    int status;
  } *children = reserve(count * sizeof *children, MAP_PRIVATE);
  for (int i = 1; i < argc; i++)
    if (!strcmp(argv[i], "@@")) placeholder = &argv[i];

  int results = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
  int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);

  struct cost before = cost_so_far();
  for (size_t i = 0; i < count; i++) {
    pid_t child = fork();
    if (child == 0) {
      if (placeholder) {
        *placeholder = paths[i];
      } else {
        close(STDIN_FILENO);
        open(paths[i], O_RDONLY);
      }
      alarm(TIMEOUT_S);
      return real_main(argc, argv, environment);
    }
    if (child < 0 || waitpid(child, &children[i].status, 0) < 0) {
      dup2(errors, STDERR_FILENO);
      die("fork");
    }
    children[i].id = child;
  }
  struct cost after = cost_so_far();

  dprintf(results, "{\"execs\": %zu, \"cpu_s\": %f, \"page_faults\": %ld, \"children\": [", count,
          after.cpu_s - before.cpu_s, after.page_faults - before.page_faults);
  for (size_t i = 0; i < count; i++)
    dprintf(results, "%s[%d, %d]", i ? ", " : "", children[i].id, children[i].status);
  dprintf(results, "]}\n");
  _exit(0);
}

int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end) {
  start_function *start = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");
  real_main = main;
  return start(serve, argc, argv, init, fini, loader_fini, stack_end);
}
