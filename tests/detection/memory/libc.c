// libc is not instrumented: what it reads must be checked, and what it writes must count as initialized.
#include "../case.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <locale.h>
#include <math.h>
#include <obstack.h>
#include <regex.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

static void *fresh(size_t size) { return hide_pointer(malloc(size)); }

static void use(const void *start, size_t size) {
  for (size_t i = 0; i < size; i++)
    keep(((const char *)start)[i]);
}

static void use_string(const char *string) {
  while (opaque(*string))
    string++;
}

static char *with_a_hole(void) {
  char *string = fresh(8);
  memcpy(string, "abc", 3);
  memcpy(string + 4, "efg", 4);
  return hide(string);
}

BAD(strlen_over_a_hole, UNINITIALIZED) { keep(strlen(with_a_hole())); }
BAD(strcmp_up_to_a_hole, UNINITIALIZED) { keep(strcmp(with_a_hole(), hide("abcd"))); }
BAD(memcmp_with_a_hole, UNINITIALIZED) { keep(memcmp(with_a_hole(), block(8), opaque(8))); }
BAD(memchr_over_a_hole, UNINITIALIZED) { hide_pointer(memchr(with_a_hole(), 'g', opaque(8))); }
BAD(write_of_a_hole, UNINITIALIZED) { keep(write(open("/dev/null", O_WRONLY), with_a_hole(), 8)); }
BAD(fwrite_of_a_hole, UNINITIALIZED) { keep(fwrite(with_a_hole(), 1, opaque(8), fopen("/dev/null", "w"))); }
BAD(beyond_strcpy, UNINITIALIZED) { keep(hide(strcpy(fresh(8), hide("abc")))[4]); }

BAD(beyond_short_read, UNINITIALIZED) {
  char *bytes = fresh(8);
  check(read(pipe_of("abc"), bytes, 8) == 3);
  keep(bytes[3]);
}

BAD(beyond_snprintf, UNINITIALIZED) {
  char *line = fresh(8);
  snprintf(line, 8, "%ld", opaque(12));
  keep(line[3]);
}

BAD(field_that_sscanf_did_not_match, UNINITIALIZED) {
  int *fields = fresh(2 * sizeof(int));
  sscanf(hide("1 x"), "%d %d", fields, fields + 1);
  keep(fields[1]);
}

GOOD(strings) {
  use(strncpy(fresh(9), hide("abc"), opaque(9)), 9);
  use_string(strcat(strcpy(fresh(9), hide("abc")), hide("def")));
  use_string(strdup(hide("copy")));
  use_string(strndup(hide("copy"), opaque(2)));
  char **rest = fresh(sizeof *rest);
  use_string(strtok_r(text("a b"), " ", rest));
  check(strcmp(with_a_hole(), hide("ax")) < 0);
}

GOOD(numbers) {
  char **ends = fresh(3 * sizeof *ends);
  keep(strtol(hide("12 "), ends, 10) + (long)strtod(hide("1.5x"), ends + 1));
  keep((long)strtold(hide("2.5y"), ends + 2));
  use(ends, 3 * sizeof *ends);
  int *exponent = fresh(sizeof *exponent);
  double *parts = fresh(3 * sizeof *parts);
  keep((long)(frexp(opaque(48), exponent) + modf(opaque(3) / 2.0, parts)));
  sincos(opaque(1), parts + 1, parts + 2);
  use(parts, 3 * sizeof *parts);
  keep(*exponent);
}

GOOD(formatting) {
  char *line = fresh(32), **allocated = fresh(sizeof *allocated), *word = fresh(8);
  int *field = fresh(sizeof(int));
  sprintf(line, "%ld %s", opaque(12), hide("word"));
  use_string(line);
  check(asprintf(allocated, "<%s>", line) > 0);
  use_string(*allocated);
  check(sscanf(line, "%d %s", field, word) == 2);
  use_string(word);
  keep(*field);
}

GOOD(streams) {
  FILE *stream = stream_of("first\nsecond\nthird");
  char *line = NULL, *bytes = fresh(16);
  size_t capacity = 0;
  use_string(fgets(bytes, 16, stream));
  check(getline(&line, &capacity, stream) == 7);
  use_string(line);
  use(bytes + 10, fread(bytes + 10, 1, 6, stream));
  fclose(stream);
}

GOOD(memory_that_libc_allocates) {
  for (size_t size = 16; size < 40000; size *= 2)
    free(fresh(size));
  use_string(realpath("/dev/../dev", NULL));
  use_string(getcwd(NULL, 0));
  use_string(strerror(opaque(123456)));
  use_string(setlocale(LC_ALL, NULL));
  DIR *folder = opendir("/");
  use_string(readdir(folder)->d_name);
  closedir(folder);
  char *contents;
  size_t size;
  FILE *stream = open_memstream(&contents, &size);
  fprintf(stream, "%9000d", 1);
  fclose(stream);
  use(contents, size);
}

GOOD(memory_that_libc_owns) {
  keep(isalpha((int)opaque('a')) + tolower((int)opaque('B')) + errno);
  use_string(localeconv()->decimal_point);
  for (char **variable = environ; *variable; variable++)
    use_string(*variable);
  keep(gmtime(&(time_t){0})->tm_year);
}

GOOD(files_and_clocks) {
  struct stat *status = fresh(2 * sizeof *status);
  check(stat("/", status) == 0 && fstat(2, status + 1) == 0);
  keep(status[0].st_mode + status[1].st_size);
  struct timeval *now = fresh(sizeof *now);
  struct tm *fields = fresh(sizeof *fields);
  gettimeofday(now, NULL);
  keep(gmtime_r(&now->tv_sec, fields)->tm_yday >= 0);
  char *line = fresh(64);
  use(line, strftime(line, 64, "%Y", fields) + 1);
  use_string(ctime_r(&now->tv_sec, fresh(26)));
  struct rlimit *limit = fresh(sizeof *limit);
  getrlimit(RLIMIT_NOFILE, limit);
  use(limit, sizeof *limit);
}

static int compare_longs(const void *a, const void *b) { return *(const long *)a < *(const long *)b ? -1 : 1; }

static int visit_object(struct dl_phdr_info *object, size_t size, void *context) {
  keep(object->dlpi_phnum + size + (context != NULL));
  return 0;
}

NOINLINE static void poison_stack(void) {
  char area[20000];
  hide_pointer(area);
}

GOOD(callbacks) {
  long *values = fresh(50 * sizeof *values);
  for (int i = 0; i < 50; i++)
    values[i] = i * 7 % 50;
  poison_stack();
  qsort(values, 50, sizeof *values, compare_longs);
  use(values, 50 * sizeof *values);
  poison_stack();
  dl_iterate_phdr(visit_object, NULL);
}

GOOD(regular_expressions) {
  regex_t *regex = fresh(sizeof *regex);
  regmatch_t *matches = fresh(2 * sizeof *matches);
  check(regcomp(regex, "a(b+)", REG_EXTENDED) == 0 && regex->re_nsub == 1);
  check(regexec(regex, "xabbc", 2, matches, 0) == 0 && matches[1].rm_eo == 4);
  regfree(regex);
}

GOOD(obstacks) {
  struct obstack *stack = fresh(sizeof *stack);
  obstack_init(stack);
  for (int i = 0; i < 10000; i++)
    obstack_1grow(stack, 'a');
  use(obstack_finish(stack), 10000);
}

GOOD(wide_characters) {
  wchar_t *wide = fresh(5 * sizeof *wide);
  check(mbstowcs(wide, hide("abc"), 4) == 3 && mbrtowc(wide + 4, "z", 1, NULL) == 1);
  use(wide, 5 * sizeof *wide);
  use(wmemset(fresh(8), L'a', opaque(2)), 8);
}

GOOD(signal_masks) {
  sigset_t *masks = fresh(2 * sizeof *masks);
  struct sigaction *old = fresh(sizeof *old);
  sigemptyset(masks);
  sigprocmask(SIG_BLOCK, masks, masks + 1);
  sigaction(SIGUSR1, NULL, old);
  keep(*(char *)(masks + 1) + old->sa_flags);
}
