/* One input for each way in which libFuzzer ends. */
#include <stdio.h>
#include <stdlib.h>

#include "secret.h"

int classify(int byte);

static void *volatile block;
static volatile int sink;
static int wants_ascii;

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  for (int index = 1; index < *count; index++)
    wants_ascii |= strcmp((*arguments)[index], "--want-ascii") == 0;
  return 0;
}

static void overflow(const uint8_t *data, size_t size) {
  sink = data[size]; // overflow
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (is_secret(data, size, "overflow")) overflow(data, size);
  if (is_secret(data, size, "null")) *(volatile int *)block = 1;
  if (is_secret(data, size, "abort")) abort();
  if (is_secret(data, size, "exit")) exit(0);
  if (is_secret(data, size, "leak")) block = malloc(24), block = NULL;
  if (is_secret(data, size, "large")) block = malloc(40 << 20), free(block), block = NULL;
  if (is_secret(data, size, "huge")) block = malloc((size_t)3 << 30), free(block), block = NULL;
  if (is_secret(data, size, "hello")) puts("hello from the harness");
  if (is_secret(data, size, "hang"))
    for (;;) sink = 1;
  if (size == 0) return 0;
  if (wants_ascii && data[0] >= 128) abort();
  if (data[0] == 'R') return -1;
  if (classify(data[0])) sink = 1;
  return 0;
}
