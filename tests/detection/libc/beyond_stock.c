// The fortified forms, the newer functions and the other libraries. Only AddressSanitizer's cases are here, since
// MemorySanitizer cannot go with a library that has no instrumentation.
#ifndef UNINITIALIZED_VALUES
#include "../edge.h"

#include <locale.h>
#include <poll.h>

#define UNKNOWN ((size_t)opaque(-1) / 8)
#define WIDE(count) ((wchar_t *)out((count) * sizeof(wchar_t)))

size_t strlcpy(char *, const char *, size_t);
size_t strlcat(char *, const char *, size_t);
size_t wcslcpy(wchar_t *, const wchar_t *, size_t);
size_t wcslcat(wchar_t *, const wchar_t *, size_t);
size_t __strlcpy_chk(char *, const char *, size_t, size_t);
long __isoc23_strtol_l(const char *, char **, int, locale_t);

EDGE_MISSED_BY_STOCK(strlcpy, check(hide(strlcpy)(out(4), "abcdef", 4) == 6))
EDGE_MISSED_BY_STOCK(strlcpy_source, char to[2]; check(hide(strlcpy)(to, TEXT("abcdef"), 2) == 6))
EDGE_MISSED_BY_STOCK(strlcat, check(hide(strlcat)(TEXT("ab\0.."), "cdefg", 6) == 7))
EDGE_MISSED_BY_STOCK(wcslcpy, check(wcslcpy(WIDE(3), L"ab", 9) == 2))
EDGE_MISSED_BY_STOCK(fortified_strlcpy, check(hide(__strlcpy_chk)(out(3), "ab", 9, UNKNOWN) == 2))
EDGE_MISSED_BY_STOCK(c23_strtol_l, check(__isoc23_strtol_l(TEXT("12"), NULL, 10, newlocale(LC_ALL_MASK, "C", 0)) == 12))

GOOD(bounded_copies_truncate) {
  char line[6] = "ab";
  wchar_t wide[4] = L"a";
  check(hide(strlcpy)(line, "xyz", 0) == 3 && strcmp(line, "ab") == 0);
  check(hide(strlcat)(line, "xyz", 1) == 4 && strcmp(line, "ab") == 0);
  check(hide(strlcat)(line, "cdefg", 6) == 7 && strcmp(line, "abcde") == 0);
  check(wcslcat(wide, L"bcde", 4) == 5 && wcscmp(wide, L"abc") == 0);
}

wchar_t *__wmemcpy_chk(wchar_t *, const wchar_t *, size_t, size_t);
wchar_t *__wmemset_chk(wchar_t *, wchar_t, size_t, size_t);
wchar_t *__wcscpy_chk(wchar_t *, const wchar_t *, size_t);
wchar_t *__wcpncpy_chk(wchar_t *, const wchar_t *, size_t, size_t);
wchar_t *__wcsncat_chk(wchar_t *, const wchar_t *, size_t, size_t);
size_t __mbstowcs_chk(wchar_t *, const char *, size_t, size_t);
int __swprintf_chk(wchar_t *, size_t, int, size_t, const wchar_t *, ...);
int __dprintf_chk(int, int, const char *, ...);
int __poll_chk(struct pollfd *, nfds_t, int, size_t);

EDGE_MISSED_BY_STOCK(fortified_wmemcpy, __wmemcpy_chk(WIDE(2), L"ab", 2, UNKNOWN))
EDGE_MISSED_BY_STOCK(fortified_wmemset, __wmemset_chk(WIDE(2), L'a', 2, UNKNOWN))
EDGE_MISSED_BY_STOCK(fortified_wcscpy, __wcscpy_chk(WIDE(3), L"ab", UNKNOWN))
EDGE_MISSED_BY_STOCK(fortified_wcpncpy, wchar_t *to = WIDE(5); check(__wcpncpy_chk(to, L"ab", 5, UNKNOWN) == to + 2))
EDGE_MISSED_BY_STOCK(fortified_wcsncat, __wcsncat_chk(TEXT(L"a\0."), L"bcd", 2, UNKNOWN))
EDGE_MISSED_BY_STOCK(fortified_mbstowcs, check(__mbstowcs_chk(WIDE(3), "ab", 9, UNKNOWN) == 2))
EDGE_MISSED_BY_STOCK(fortified_swprintf, wchar_t to[9];
                     check(__swprintf_chk(to, 9, 1, 9, L"%d%ls", 1, (wchar_t *)TEXT(L"ab")) == 3))
EDGE_MISSED_BY_STOCK(fortified_dprintf, check(__dprintf_chk(1, 1, "%s", (char *)TEXT("")) == 0))
EDGE_MISSED_BY_STOCK(fortified_poll, check(__poll_chk(IN(struct pollfd, -1), 1, 0, UNKNOWN) == 0))
BAD(fortified_wcscpy_known_size, "abort") { __wcscpy_chk(wide_block(2), L"ab", opaque(2)); }

// libresolv and libtirpc
int __b64_ntop(const void *, size_t, char *, size_t);
int dn_expand(const void *, const void *, const void *, char *, int);
typedef long XDR[6];
void xdrmem_create(XDR, void *, unsigned, int decodes);
int xdr_int(XDR, int *);
int xdr_string(XDR, char **, unsigned);

EDGE(b64_ntop, check(__b64_ntop("abc", 3, out(5), 9) == 4))
EDGE(dn_expand, const char *name = "\1a\1b"; check(dn_expand(name, name + 5, name, out(4), 9) == 5))
EDGE(xdr_int, XDR stream; int word = 0; xdrmem_create(stream, &word, 4, 1); check(xdr_int(stream, OUT(int))))
EDGE(xdr_string, XDR stream; int words[2]; xdrmem_create(stream, words, 8, 0);
     check(xdr_string(stream, &(char *){TEXT("ab")}, 9)))
#endif
