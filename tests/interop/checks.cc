// Undefined behaviour on and off OSS-Fuzz's list of checks, and other ways to fail.
#include <sanitizer/asan_interface.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

// Its hash wraps on purpose.
#pragma clang attribute push(__attribute__((no_sanitize("unsigned-integer-overflow"))), apply_to = function)
#include "secret.h"
#pragma clang attribute pop

static volatile int sink;
static volatile double huge = 1e30;
static char *volatile nothing;
alignas(8) static char pool[64];

// Notes each run that goes on for most of a time-out of three seconds.
static void hang(bool sleeps) {
  timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (bool noted = false;;) {
    if (sleeps) usleep(10000);
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (noted || now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9 < 2) continue;
    FILE *log = fopen("hangs", "a");
    fputs("hang\n", log), fclose(log), noted = true;
  }
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(pool, sizeof pool);
  std::vector<uint8_t> copy(data, data + size);
  int *odd = reinterpret_cast<int *>(pool + (size | 1) % 8);
  if (is_secret(data, size, "misaligned")) sink = *odd + 1;
  if (is_secret(data, size, "float")) sink = static_cast<int>(huge);
  if (is_secret(data, size, "offset")) nothing = nothing + size;
  if (is_secret(data, size, "unsigned")) sink = (UINT_MAX + static_cast<unsigned>(size)) % 2;
  if (is_secret(data, size, "signed")) sink = INT_MAX + static_cast<int>(size);
  if (is_secret(data, size, "shift")) sink = 1 << (size + 32);
  if (is_secret(data, size, "null")) [](char &) {}(*nothing);
  if (is_secret(data, size, "overflow")) sink = data[size];
  if (is_secret(data, size, "spin")) hang(false);
  if (is_secret(data, size, "sleep")) hang(true);
  return 0;
}
