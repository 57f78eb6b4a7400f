// Each marked line says what becomes of the checks of ASan or UBSan on it: a proof, or `open` for a target.
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct reader { int at, end; };

static volatile int sink;
static int wide[256], narrow[16];
static const char fixed[16] = "constant";
int exported[16];
__attribute__((weak)) int replaceable[16];
extern int elsewhere[16];
static jmp_buf again;

void keep(void *pointer) { sink = pointer != NULL; }

int bounded(uint8_t byte, int n, size_t size) {
  int local[16], sum;
  keep(local);
  memset(local, 0, sizeof local); // address constant
  sum = local[3]; // undefined constant
  sum ^= wide[byte]; // address type, undefined type
  sum ^= narrow[n & 15]; // address mask, undefined mask
  sum ^= exported[size % 16]; // address mask
  sum ^= byte * byte + (byte << 8); // undefined type
  if (n >= 0 && n < 16)
    sum ^= local[n]; // address comparison, undefined comparison
  if (__builtin_expect(!(byte >= 16), 1))
    sum ^= narrow[byte]; // address comparison
  for (int i = 0; i < 16; i++) // undefined comparison
    narrow[i] = sum; // address comparison
  if (size > sizeof local) return sum;
  memset(local, 0, size); // address comparison
  return sum;
}

int unbounded(uint8_t byte, int8_t small, int n, size_t size) {
  int local[16], unset, sum;
  keep(local);
  sum = narrow[byte]; // address open, undefined open
  sum ^= wide[small]; // address open
  sum ^= narrow[n & 16]; // address open
  sum ^= narrow[n % 16]; // address open
  sum ^= replaceable[n & 15]; // address open
  sum ^= elsewhere[n & 15]; // address open
  sum ^= *(int *)((char *)narrow + (n & 63)); // address open, undefined open
  sum ^= byte << 24; // undefined open
  sum ^= 100 / byte; // undefined open
  ((char *)fixed)[n & 15] = 0; // address open
  memcpy(local, local + (n & 1), 8); // address open
  strcpy((char *)local, (char *)&wide[wide[byte] & 1]); // address open
  if (n < 16)
    sum ^= local[n]; // address open
  if (n >= 0 && n + 1 <= 16) // undefined open
    sum ^= local[n]; // address open
  if (size + 1 < 16)
    sum ^= local[size]; // address open
  if ((uint8_t)size < 16)
    sum ^= local[size]; // address open
  for (int i = 0; i <= 16; i++)
    narrow[i] = sum; // address open
  for (int i = 0; i < 16; i += small)
    narrow[i] = sum; // address open
  if (n == 77) unset = 3;
  return narrow[unset]; // address open
}

int after_scope(int n) {
  int *pointer;
  {
    int local[4];
    keep(pointer = local);
  }
  return pointer[n & 3]; // address open
}

int after_jump(void) {
  int local[4];
  keep(local);
  if (setjmp(again)) sink = 1;
  return local[sink & 3]; // address open
}

int repeated(struct reader *reader) {
  if (reader->at >= reader->end) return 0; // address open
  int at = reader->at; // address repeated
  free(reader);
  return at ^ reader->end; // address open
}

#ifdef POISON
void poison(void) { ASAN_POISON_MEMORY_REGION(narrow, sizeof narrow); }
#endif

#ifndef LIBRARY
int main(void) {}
#endif
