// Formats whose bugs lie behind checksums, lengths and offsets. The variable FORMAT chooses one.
#include "puzzle.h"

static volatile int sink;

static uint32_t crc32(const uint8_t *at, size_t size) {
  uint32_t crc = ~0u;
  while (size--) {
    crc ^= *at++;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
  }
  return ~crc;
}

// No standard algorithm.
static uint32_t mix(const uint8_t *at, size_t size) {
  uint32_t hash = 77;
  while (size--) hash = ((hash ^ *at++) * 0x2545f491) ^ hash >> 13;
  return hash;
}

// A hash of the body, the body, and a CRC of both.
static void sums(const uint8_t *data, size_t size) {
  if (size < 24) return;
  if (crc32(data, size - 4) != little32(data + size - 4)) return; // the CRC
  if (mix(data + 4, size - 8) != little32(data)) return;
  if (data[5] != 's' || data[9] != 'u' || data[12] != 'm' || data[17] != '!') return; // the letters
  abort(); // BUG sums
}

// A header whose words add up to all ones, as in IP, and a body with a hash that is folded into it.
static void folded(const uint8_t *data, size_t size) {
  if (size != 40) return;
  uint32_t sum = 0;
  for (int at = 0; at < 20; at += 2) sum += big16(data + at);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  if (sum != 0xffff) return;
  if (data[1] != 'f' || data[6] != 'o' || data[13] != 'l' || data[19] != 'd') return;
  if ((mix(data + 20, 16) ^ little32(data + 36)) != 0) return;
  if (data[21] != 'b' || data[26] != 'o' || data[29] != 'd' || data[35] != 'y') return;
  abort(); // BUG folded
}

// A record is a tag, a length of two bytes, and the content. That of a list is records.
struct state {
  size_t longest;
  int has_ended, keys;
};

static const char *const keys[] = {"first...", "second..", "third..."};

// No comparison gives a key away.
static int is_key(const uint8_t *at, int key) { return mix(at, 8) == mix((const uint8_t *)keys[key], 8); }

static void take_key(struct state *state, const uint8_t *at) {
  if (is_key(at, 0) && state->keys == 0) state->keys = 1;
  if (is_key(at, 1) && state->keys == 1) state->keys = 2;
  if (is_key(at, 2) && state->keys == 2) state->keys = 3;
}

static int list(struct state *state, const uint8_t *at, size_t left, int depth) {
  while (left > 0) {
    if (left < 3) return 0;
    size_t length = big16(at + 1);
    if (length > left - 3) return 0; // the length
    const uint8_t *content = at + 3;
    switch (at[0]) {
    case 'L':
      if (depth == 4 || !list(state, content, length, depth + 1)) return 0;
      break;
    case 'N':
      if (depth == 3) state->longest = length;
      break;
    case 'K':
      if (depth == 2 && length >= 8) take_key(state, content);
      break;
    case 'E':
      if (depth == 1) state->has_ended = 1;
      break;
    default: return 0;
    }
    at += 3 + length;
    left -= 3 + length;
  }
  return 1;
}

static int parse(struct state *state, const uint8_t *data, size_t size) {
  return list(state, data, size, 0) && state->has_ended;
}

static void lengths(const uint8_t *data, size_t size) {
  struct state state = {0};
  if (!parse(&state, data, size) || state.longest == 0) return;
  if (state.longest > 24) abort(); // BUG lengths
}

static void records(const uint8_t *data, size_t size) {
  struct state state = {0};
  if (!parse(&state, data, size)) return;
  for (int key = 0; key < state.keys; key++) sink++;
  if (state.keys == 3) abort(); // BUG records
}

// The same records, between a hash and a CRC.
static void sealed(const uint8_t *data, size_t size) {
  struct state state = {0};
  if (size < 8 || crc32(data, size - 4) != little32(data + size - 4)) return;
  if (mix(data + 4, size - 8) != little32(data)) return;
  if (parse(&state, data + 4, size - 8) && state.longest > 24) abort(); // BUG sealed
}

// The offsets of three tables, a name, and the tables.
static void offsets(const uint8_t *data, size_t size) {
  if (size < 16) return;
  size_t name = 0, tables[3];
  for (int i = 0; i < 3; i++) {
    tables[i] = little32(data + 4 * i);
    if (tables[i] > size - 8) return;
    if (!is_key(data + tables[i], i)) return;
  }
  while (12 + name < tables[0] && data[12 + name]) name++;
  if (name > 24 && tables[0] < tables[1] && tables[1] < tables[2]) abort(); // BUG offsets
}

// Only a length that is wrong shows it.
static void trusting(const uint8_t *data, size_t size) {
  if (size < 8 || crc32(data, size - 4) != little32(data + size - 4)) return;
  size_t outer = data[0], inner = data[1];
  if (outer != size - 5 || inner > 2 * outer) return;
  for (size_t i = 0; i < inner; i++) sink += data[2 + i]; // BUG trusting
}

static void (*format)(const uint8_t *, size_t);

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  static const struct {
    const char *name;
    void (*format)(const uint8_t *, size_t);
  } all[] = {{"sums", sums},     {"folded", folded},   {"lengths", lengths},  {"records", records},
             {"sealed", sealed}, {"offsets", offsets}, {"trusting", trusting}};
  const char *name = getenv("FORMAT");
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    if (!strcmp(name ? name : "sums", all[i].name)) format = all[i].format;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  format(data, size);
  return 0;
}
