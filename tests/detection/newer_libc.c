// Functions of glibc 2.38, for machines with an older one. This is built as a library without instrumentation.
#include <stddef.h>

long __strtol_l(const char *, char **, int, void *);
_Noreturn void __chk_fail(void);

long __isoc23_strtol_l(const char *string, char **end, int base, void *locale) {
  return __strtol_l(string, end, base, locale);
}

#define BOUNDED(unit, copy, append)                                        \
  size_t copy(volatile unit *to, const volatile unit *from, size_t room) { \
    size_t length = 0;                                                     \
    for (; from[length]; length++)                                         \
      if (length + 1 < room)                                               \
        to[length] = from[length];                                         \
    if (room)                                                              \
      to[length < room ? length : room - 1] = 0;                           \
    return length;                                                         \
  }                                                                        \
  size_t append(volatile unit *to, const unit *from, size_t room) {        \
    size_t old = 0;                                                        \
    while (old < room && to[old])                                          \
      old++;                                                               \
    return old + copy(to + old, from, room - old);                         \
  }

BOUNDED(char, strlcpy, strlcat)
BOUNDED(wchar_t, wcslcpy, wcslcat)

size_t __strlcpy_chk(char *to, const char *from, size_t room, size_t size) {
  if (room > size)
    __chk_fail();
  return strlcpy(to, from, room);
}
