// Each flow ends in a comparison with a number of its own. The input has 64 bytes, with "1234" at 40.
#include <arpa/inet.h>
#include <atomic>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

// From foreign.c, which is not instrumented.
extern "C" int foreign_result(int);
extern "C" void foreign_fill(char *, int);
extern "C" void foreign_call(void (*)(int), int);
// From unfit.c, which the taint pass cannot handle.
extern "C" void unfit_copy(char *, const uint8_t *, size_t);

static volatile int sink, zero;
#define SEE(value, number) (sink = (long)(value) + zero == (number))

struct Large { long a, b, c, d; };
typedef int Four __attribute__((vector_size(16)));

static int twice(int x) { return 2 * x; }
static long third(Large large) { return large.c; }
static int may_throw(int x) { return sink == 99 ? throw x : x; }
static void called_back(int x) { SEE(x, 1013); }

static int last_of(int count, ...) {
  va_list list;
  va_start(list, count);
  int last = 0;
  while (count--) last = va_arg(list, int);
  va_end(list);
  return last;
}

static void local(const uint8_t *data, bool from_input) {
  char buffer[32];
  if (from_input) memcpy(buffer, data, sizeof buffer); else foreign_fill(buffer, sizeof buffer);
  if (!from_input) SEE(buffer[sink & 1], 1014);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 1)
    for (;;) SEE(*(volatile const uint8_t *)data, 1000);
  if (size < 64) return 0;
  uint32_t field;
  uint16_t half;
  memcpy(&field, data + 4, 4);
  memcpy(&half, data + 60, 2);
  SEE(ntohl(field) + half * 3, 1001);
  SEE(data[1] << 8 | data[2], 1002);
  SEE(twice(data[3]), 1003);
  SEE(third(Large{data[8], data[9], data[10], data[11]}), 1004);
  SEE(last_of(1, data[12]), 1005);
  SEE(last_of(8, 0, 0, 0, 0, 0, 0, 0, data[13]), 1006);

  std::atomic<int> total{data[14]};
  total += data[16];
  SEE(total.load(), 1007);
  char sized[size];
  memcpy(sized, data, size);
  memmove(sized + 1, sized, 40);
  SEE(sized[18], 1008);
  Four four = {data[18], 1, 2, 3};
  SEE((four + four)[0], 1009);
  try {
    SEE(sink == 98 ? 5 : may_throw(data[19]), 1010);
    throw int(data[20]);
  } catch (int thrown) {
    SEE(thrown, 1011);
  }

  SEE(foreign_result(data[21]), 1012);
  foreign_call(called_back, data[22]);
  local(data, true);
  local(data, false);
  unfit_copy(sized, data + 23, 2);
  SEE(sized[1], 1015);

  std::string text((const char *)data + 24, 20);
  text = "prefix" + text;
  std::vector<char> letters(text.begin(), text.end());
  letters.resize(1000);
  SEE(letters[7], 1016);
  SEE(atoi(text.c_str() + 22), 1017);
  sink = strncmp(text.c_str() + 6, "magic", 5);

  static const int squares[] = {0, 1, 4, 9};
  SEE(squares[data[30] & 3], 1018);
  SEE(data[data[31] & 0], 1019);
  unsigned sum = 0;
  for (size_t at = 32; at < size; at++) sum = sum * 31 + data[at];
  SEE(sum, 1020);
  SEE(size - 1, 1021);
  FILE *stream = fmemopen((void *)(data + 50), 10, "r");
  fgetc(stream);
  SEE(fgetc(stream), 1022);
  fclose(stream);
  for (int at = 0; at < 3; at++) SEE(at == 2 ? data[33] : sink, 1023);
  return 0;
}
