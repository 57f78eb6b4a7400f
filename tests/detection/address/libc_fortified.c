// What _FORTIFY_SOURCE turns calls into. The last size is the destination's, or UNKNOWN.
#include "../case.h"

#include <stdarg.h>
#include <unistd.h>

#define UNKNOWN ((size_t)opaque(-1))

void *__memcpy_chk(void *, const void *, size_t, size_t);
void *__memset_chk(void *, int, size_t, size_t);
char *__strcpy_chk(char *, const char *, size_t);
char *__strncat_chk(char *, const char *, size_t, size_t);
int __sprintf_chk(char *, int, size_t, const char *, ...);
int __snprintf_chk(char *, size_t, int, size_t, const char *, ...);
int __vsnprintf_chk(char *, size_t, int, size_t, const char *, va_list);
int __fprintf_chk(FILE *, int, const char *, ...);
int __printf_chk(int, const char *, ...);
size_t __fread_chk(void *, size_t, size_t, size_t, FILE *);
ssize_t __read_chk(int, void *, size_t, size_t);

static int format_into(char *out, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = __vsnprintf_chk(out, size, 1, UNKNOWN, format, arguments);
  va_end(arguments);
  return length;
}

BAD(fortified_sprintf_past, HEAP) { keep(__sprintf_chk(block(3), 1, UNKNOWN, "%d", 100)); }
BAD(fortified_snprintf_freed, FREED) { keep(__snprintf_chk(block(9), 9, 1, 9, "<%s>", freed_text("a"))); }
BAD(fortified_vsnprintf_past, HEAP) { keep(format_into(block(2), 5, "%s", "abc")); }
BAD(fortified_fprintf_unterminated, HEAP) { keep(__fprintf_chk(stdout, 1, "<%s>", block(2))); }

// Where libc knows the size, it ends the process itself.
BAD(fortified_memcpy_known_size, "abort") { __memcpy_chk(block(4), block(8), opaque(8), opaque(4)); }
BAD(fortified_strcpy_known_size, "abort") { __strcpy_chk(block(4), hide("four"), opaque(4)); }

MISSED_BY_STOCK(fortified_memcpy_reads_past, HEAP) { __memcpy_chk(block(8), block(4), opaque(8), opaque(8)); }
MISSED_BY_STOCK(fortified_memset_past, HEAP) { __memset_chk(block(4), 0, opaque(5), UNKNOWN); }
MISSED_BY_STOCK(fortified_strcpy_past, HEAP) { __strcpy_chk(block(4), hide("four"), UNKNOWN); }
MISSED_BY_STOCK(fortified_printf_freed, FREED) { keep(__printf_chk(1, "<%.1s>", freed_text("a"))); }
MISSED_BY_STOCK(fortified_read_past, HEAP) { keep(__read_chk(pipe_of("012345"), block(4), 6, UNKNOWN)); }

GOOD(fortified_calls_that_fit) {
  char *line = block(6);
  FILE *stream = stream_of("stream");
  check(__fread_chk(line, opaque(6), 2, 3, stream) == 3);
  __memset_chk(line, 0, opaque(6), opaque(6));
  __memcpy_chk(line, hide("ab"), opaque(2), opaque(6));
  check(strcmp(__strncat_chk(line, hide("cdefg"), opaque(3), opaque(6)), "abcde") == 0);
  check(__sprintf_chk(line, 1, opaque(6), "%d%.1f", 12, 3.0) == 5 && strcmp(line, "123.0") == 0);
  check(__snprintf_chk(line, 6, 1, opaque(6), "%s%d", hide("abcd"), 567) == 7 && line[4] == '5');
  fclose(stream);
  free(line);
}
