// The printf and scanf families, and reading and writing.
#include "../case.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static FILE *sink(void) { return fopen("/dev/null", "w"); }

static int format_into(char *out, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(out, size, format, arguments);
  va_end(arguments);
  return length;
}

static int scan_from(const char *input, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int count = vsscanf(input, format, arguments);
  va_end(arguments);
  return count;
}

BAD(sprintf_number_too_long, HEAP) { keep(sprintf(block(4), "%ld", opaque(1234))); }

BAD(sprintf_into_local, STACK) {
  char line[12];
  keep(sprintf(hide(line), "%s=%.2f", hide("ratio"), 1234.5));
}

BAD(snprintf_wrong_size, HEAP) { keep(snprintf(block(6), opaque(10), "<%s>", hide("long text"))); }
BAD(vsnprintf_wrong_size, HEAP) { keep(format_into(block(3), 8, "%x", 0xabc)); }
BAD(printf_unterminated_string, HEAP) { keep(printf("[%s]", block(5))); }
BAD(printf_freed_format, FREED) { keep(printf(freed_text("%d and more text"), 1)); }
BAD(printf_precision_too_large, HEAP) { keep(snprintf(block(64), 64, "%.6s", block(5))); }
BAD(printf_count_into_short, HEAP) { keep(snprintf(block(64), 64, "abc%n", (int *)block(2))); }

BAD(fprintf_string_after_many_arguments, FREED) {
  keep(fprintf(sink(), "%d %f %Lf %lld %c %*d %zu %g %p %s", 1, 2.0, 3.0L, 4LL, '5', 3, 6, (size_t)7, 8.0,
               NULL, freed_text("last")));
}

BAD(asprintf_result_overflows, HEAP) {
  char *line;
  int length = asprintf(&line, "%ld", opaque(100));
  line[length + 1] = 0;
}

BAD(sscanf_string_too_long, HEAP) { keep(sscanf(hide("overlong"), "%s", block(8))); }
BAD(sscanf_width_forgets_terminator, HEAP) { keep(sscanf(hide("abcdef"), "%4[a-z]", block(4))); }
BAD(sscanf_characters, HEAP) { keep(sscanf(hide("abcdef"), "%5c", block(4))); }
BAD(sscanf_double_into_float, HEAP) { keep(sscanf(hide("1.5"), "%lf", (double *)block(sizeof(float)))); }
BAD(vsscanf_after_skipped_field, HEAP) { keep(scan_from("1 2", "%*d %d", block(2))); }

BAD(fscanf_long_into_int, STACK) {
  int narrow = 0;
  keep(fscanf(stream_of("77"), "%ld", (long *)hide(&narrow)));
}

BAD(puts_unterminated, HEAP) { keep(puts(block(3))); }
BAD(fputs_freed, FREED) { keep(fputs(freed_text("freed"), sink())); }
BAD(fgets_wrong_size, HEAP) { hide_pointer(fgets(block(6), (int)opaque(10), stream_of("a long line\n"))); }
BAD(fread_past, HEAP) { keep(fread(block(10), 4, opaque(3), stream_of("twelve bytes and more"))); }
BAD(fwrite_past, HEAP) { keep(fwrite(block(10), 1, opaque(11), sink())); }
BAD(fopen_freed_path, FREED) { hide_pointer(fopen(freed_text("/dev/null"), "r")); }

BAD(getline_wrong_capacity, HEAP) {
  char *line = block(4);
  size_t capacity = 100;
  keep(getdelim(&line, &capacity, '\n', stream_of("a line\n")));
}

BAD(read_past, HEAP) { keep(read(pipe_of("0123456789"), block(8), opaque(10))); }

BAD(read_into_local, STACK) {
  char header[4];
  keep(read(pipe_of("0123456789"), hide(header), opaque(6)));
}

BAD(pread_past, HEAP) { keep(pread(open("/dev/zero", O_RDONLY), block(8), opaque(9), 0)); }
BAD(write_past, HEAP) { keep(write(open("/dev/null", O_WRONLY), block(8), opaque(20))); }

BAD(readv_second_part, HEAP) {
  struct iovec parts[] = {{block(4), 4}, {block(2), 4}};
  keep(readv(pipe_of("01234567"), parts, 2));
}

BAD(writev_freed_part, FREED) {
  struct iovec parts[] = {{block(4), 4}, {freed_text("abc"), 3}};
  keep(writev(open("/dev/null", O_WRONLY), parts, 2));
}

BAD(recv_past, HEAP) {
  int ends[2];
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[0], "0123456789", 10, 0) == 10);
  keep(recv(ends[1], block(6), opaque(10), 0));
}

BAD(time_into_int, HEAP) { keep(time((time_t *)block(4))); }
BAD(stat_into_short_buffer, HEAP) { keep(stat("/", (struct stat *)block(sizeof(struct stat) - 8))); }
BAD(ctime_r_short_buffer, HEAP) { hide_pointer(ctime_r(&(time_t){0}, block(20))); }
BAD(inet_pton_wrong_family, HEAP) { keep(inet_pton(AF_INET6, "::1", block(4))); }

MISSED_BY_STOCK(sscanf_unterminated_input, HEAP) { keep(sscanf(block(3), "%*s")); }
MISSED_BY_STOCK(printf_star_precision_too_large, HEAP) { keep(snprintf(block(64), 64, "%.*s", 6, block(5))); }
MISSED_BY_STOCK(strftime_past, HEAP) { keep(strftime(block(4), opaque(20), "%Y", &(struct tm){0})); }

GOOD(snprintf_truncates) {
  char *line = block(4);
  check(snprintf(line, opaque(4), "%s-%d", hide("abcdef"), 1) == 8 && strcmp(line, "abc") == 0);
  check(snprintf(NULL, 0, "%ld", opaque(12345)) == 5);
  check(snprintf(line, opaque(100), "%ld", opaque(123)) == 3);
  free(line);
}

GOOD(printf_precision_needs_no_terminator) {
  char *field = block(3), line[32];
  check(sprintf(line, "%.3s|%.*s|%s", field, 2, field, hide((char *)NULL)) > 0);
  check(strcmp(line, "xxx|xx|(null)") == 0);
  free(field);
}

GOOD(printf_arguments_of_every_class) {
  char line[200];
  signed char count;
  sprintf(line, "%hhd %lu %.1f %.1Lf %s %c%% %-*d|%g %g %g %g %g %g %g %g %ls %s%hhn", 1, 2UL, 3.0, 4.0L,
          hide("five"), '6', 2, 7, 1., 2., 3., 4., 5., 6., 7., 8., L"wide", hide("end"), &count);
  check(strcmp(line, "1 2 3.0 4.0 five 6% 7 |1 2 3 4 5 6 7 8 wide end") == 0 && count == 47);
}

GOOD(printf_numbered_arguments) {
  char line[32];
  sprintf(line, hide("%2$s %1$d %2$.1s"), 7, "two");
  check(strcmp(line, "two 7 t") == 0);
}

GOOD(scanf_fields_that_fit_exactly) {
  char *word = block(4), *pair = block(2), *byte = block(1), *allocated = NULL;
  float ratio;
  int used;
  check(sscanf(hide("abc]de 9 0.5 rest"), "%3[^]]]%2c %hhd %f %ms%n", word, pair, byte, &ratio, &allocated,
               &used) == 5);
  check(strcmp(word, "abc") == 0 && *byte == 9 && ratio == 0.5f && used == 17 && strlen(allocated) == 4);
  free(word);
  free(pair);
  free(byte);
  free(allocated);
}

GOOD(scanf_leaves_unmatched_fields_alone) {
  int first;
  check(sscanf(hide("1 x"), "%d %d %s", &first, (int *)freed_text("abc"), freed_text("abc")) == 1);
}

GOOD(short_reads_touch_only_what_arrived) {
  char *bytes = block(4);
  int pipe = pipe_of("abcd");
  FILE *stream = stream_of("ab\ncdef");
  check(read(pipe, bytes, opaque(100)) == 4 && read(-1, bytes, opaque(100)) == -1);
  check(fgets(bytes, (int)opaque(100), stream) == bytes && fread(bytes, 1, opaque(4), stream) == 4);
  close(pipe);
  fclose(stream);
  free(bytes);
}

GOOD(getline_grows_its_buffer) {
  char *line = block(2);
  size_t capacity = 2;
  FILE *stream = stream_of("longer than two bytes\n");
  check(getline(&line, &capacity, stream) == 22 && getline(&line, &capacity, stream) == -1);
  fclose(stream);
  free(line);
}

GOOD(memory_stream) {
  char *contents;
  size_t size;
  FILE *stream = open_memstream(&contents, &size);
  for (int i = 0; i < 3000; i++)
    fprintf(stream, "%04d", i);
  fclose(stream);
  check(size == 12000 && strlen(contents) == size);
  free(contents);
}
