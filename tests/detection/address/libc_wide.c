// Wide strings, and conversions to and from them.
#include "../case.h"

BAD(wcslen_unterminated, HEAP) { keep(wcslen(wide_block(4))); }
BAD(wcsnlen_limit_too_large, HEAP) { keep(wcsnlen(wide_block(4), opaque(5))); }
BAD(wcscpy_sized_in_bytes, HEAP) { wcscpy((wchar_t *)block(8), hide(L"abc")); }
BAD(wcscat_past, HEAP) { wcscat(wide_text(L"full"), hide(L"!")); }
BAD(wcsdup_unterminated, HEAP) { hide_pointer(wcsdup(wide_block(3))); }
BAD(mbstowcs_past, HEAP) { keep(mbstowcs(wide_block(3), hide("abc"), opaque(4))); }
BAD(wcstombs_past, HEAP) { keep(wcstombs(block(2), hide(L"abc"), opaque(8))); }
BAD(wcrtomb_into_freed, FREED) { keep(wcrtomb(freed_text("1234567"), L'a', NULL)); }

BAD(wcsncpy_count_in_bytes, STACK) {
  wchar_t name[4];
  wcsncpy(hide(name), hide(L"a"), opaque(6));
}

BAD(wcsncat_forgets_terminator, STACK) {
  wchar_t line[6] = L"abc";
  wcsncat(hide(line), hide(L"defgh"), opaque(3));
}

BAD(mbsrtowcs_past, HEAP) {
  const char *source = "abcd";
  keep(mbsrtowcs(wide_block(2), hide(&source), opaque(3), NULL));
}

MISSED_BY_STOCK(wmemcpy_past, HEAP) { hide_pointer(wmemcpy(wide_block(3), wide_block(4), opaque(4))); }
MISSED_BY_STOCK(wmemset_past, HEAP) { hide_pointer(wmemset(wide_block(5), L'a', opaque(6))); }
MISSED_BY_STOCK(wcscmp_unterminated, HEAP) { keep(wcscmp(wide_block(1), hide(L"xxx"))); }
MISSED_BY_STOCK(swprintf_past, HEAP) { keep(swprintf(wide_block(3), opaque(9), L"%d", 123)); }

GOOD(wide_strings_that_fit_exactly) {
  wchar_t *line = wide_block(6), *field = wide_block(2);
  wcscat(wcscpy(line, hide(L"ab")), hide(L"c"));
  check(wcslen(wcsncat(line, field, opaque(2))) == 5 && wcsnlen(field, opaque(2)) == 2);
  wchar_t *copy = wcsdup(line);
  check(wcscmp(copy, L"abcxx") == 0 && wcsncmp(field, hide(L"xxx"), opaque(2)) == 0);
  check(wcschr(copy, L'c') == copy + 2 && wmemcmp(copy, line, opaque(6)) == 0);
  check(swprintf(line, 6, L"%d%ls", 123, L"ab") == 5);
  free(line);
  free(field);
  free(copy);
}

GOOD(conversions_that_fill_the_buffer) {
  wchar_t *wide = wide_block(3);
  char *narrow = block(3);
  check(mbstowcs(NULL, hide("abcdef"), 0) == 6 && mbstowcs(wide, hide("abcdef"), 3) == 3);
  check(wcstombs(narrow, hide(L"abc"), 3) == 3 && wcrtomb(narrow + 2, L'z', NULL) == 1);
  free(wide);
  free(narrow);
}
