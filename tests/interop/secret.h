/* Inputs that a test can write and that no fuzzer finds. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static uint64_t scramble(uint64_t hash, const void *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) {
    hash = (hash ^ ((const uint8_t *)bytes)[at]) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return hash;
}

/* Whether the input starts with the word, twice. */
static int is_secret(const uint8_t *data, size_t size, const char *word) {
  size_t len = strlen(word);
  return size >= 2 * len && scramble(1, data, 2 * len) == scramble(scramble(1, word, len), word, len);
}
