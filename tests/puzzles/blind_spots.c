// Progress that edges and classes of hit counts do not show. PUZZLE in the environment chooses one of these.
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t *at, *end;

static bool accept(const char *word) {
  size_t length = strlen(word);
  if ((size_t)(end - at) < length || memcmp(at, word, length))
    return false;
  at += length;
  return true;
}

static bool spell(const char *word) {
  for (; *word; word++, at++)
    if (at == end || tolower(*at) != *word)
      return false;
  return true;
}

static const char *const WORDS[] = {"open", "the",   "cellar", "door",  "and",  "fetch", "two",
                                    "ripe", "wheels", "from",  "behind", "last", "barrel"};

static bool keywords(void) { return accept("open") && accept("the") && accept("cellar") && accept("door"); }

#define FOUR(from, a, b, c, d) (at[from] == a && at[from + 1] == b && at[from + 2] == c && at[from + 3] == d)

static bool letters(void) {
  return end - at >= 16 && FOUR(0, '<', '!', 'P', 'E') && FOUR(4, 'C', 'O', 'R', 'I') &&
         FOUR(8, 'N', 'O', '-', 'R') && FOUR(12, 'I', 'N', 'D', '>');
}

#undef FOUR

static bool keyword_list(void) {
  for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++)
    if (!accept(WORDS[i]))
      return false;
  return true;
}

static bool spelt_keywords(void) {
  return spell("transaction ") && spell("isolation ") && spell("serializable ") && spell("deferrable;");
}

static int (*volatile same_bytes)(const void *, const void *, size_t) = memcmp;
static int (*volatile same_text)(const char *, const char *) = strcmp;

static bool pointers(void) {
  char name[16] = {0};
  if (end - at < 21 || same_bytes(at, "Header", 6))
    return false;
  memcpy(name, at + 6, 15);
  return !same_text(name, "pecorino");
}

static bool is_open;
static void (*operations[256])(void);
static void nothing(void) {}
static void fourth(void) { is_open = true; }
static void third(void) { operations[7] = fourth; }
static void second(void) { operations[150] = third; }
static void first(void) { operations[33] = second; }

static bool call_order(void) {
  if (end - at < 4)
    return false;
  // Now their edges tell nothing.
  for (int i = 0; i < 200; i++)
    first(), second(), third(), nothing();
  for (int i = 0; i < 256; i++)
    operations[i] = nothing;
  operations[201] = first;
  operations[at[0]]();
  operations[at[1]]();
  operations[at[2]]();
  operations[at[3]]();
  return is_open;
}

#define FLAG(n, letter) \
  if (at[n] == letter)  \
    seen |= 1 << n;

static bool flags(void) {
  unsigned seen = 0;
  if (end - at < 10)
    return false;
  FLAG(0, 'g') FLAG(1, 'o') FLAG(2, 'r') FLAG(3, 'G') FLAG(4, '0')
  FLAG(5, 'n') FLAG(6, 'z') FLAG(7, 'O') FLAG(8, 'l') FLAG(9, 'a')
  if (seen == 0x3ef)
    return true;
  return false;
}

static bool tally(void) {
  int weight = 0, pieces = 0;
  for (; at < end; at++)
    if (*at == 'w')
      weight += 1000, pieces++;
    else if (*at == 'p')
      weight += 1, pieces++;
  if (weight == 23041)
    return true;
  return pieces < 0;
}

// The table keeps a comparison's operands apart from the input's bytes.
static uint8_t scrambled[256];

static bool prefix(void) {
  int matched = 0;
  while (at + matched < end && scrambled[at[matched]] == (uint8_t)(matched * 29 + 3))
    if (++matched == 28)
      return true;
  return false;
}

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t progress[16];

static bool extra_counters(void) {
  static const bool IS_LAST[7] = {[6] = true};
  unsigned is_right = 1, right = 0;
  if (end - at < 6)
    return false;
  for (int i = 0; i < 6; i++) {
    is_right &= ((at[i] ^ (37 * i + 5)) - 1u) >> 31;
    right += is_right;
  }
  progress[right] = 1;
  return IS_LAST[right];
}

static const uint8_t NEXT[13][256] = {
    [0]['m'] = 7, [7]['o'] = 3, [3]['z'] = 9,  [9]['z'] = 1, [1]['a'] = 11, [11]['r'] = 4,
    [4]['e'] = 8, [8]['l'] = 2, [2]['l'] = 10, [10]['a'] = 5, [5]['!'] = 6,
};
static const bool ACCEPTS[13] = {[6] = true};
static struct {
  int state;
} machine;

static void advance(uint8_t byte) { machine.state = NEXT[machine.state][byte]; }

static bool automaton(void) {
  while (at < end)
    advance(*at++);
  return ACCEPTS[machine.state];
}

#define FOUR(n) n, n + 1, n + 2, n + 3
#define SIXTEEN(n) FOUR(n), FOUR(n + 4), FOUR(n + 8), FOUR(n + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN(n + 16), SIXTEEN(n + 32), SIXTEEN(n + 48)
#define ALL(n) SIXTY_FOUR(n), SIXTY_FOUR(n + 64), SIXTY_FOUR(n + 128), SIXTY_FOUR(n + 192)
static const uint32_t REMAINDERS[256] = {ALL(0x77073096)};
static const uint8_t CLASSES[256] = {ALL(0)};
static const uint16_t STATES[1024] = {ALL(256), ALL(768), ALL(0), ALL(512)};
static volatile uint32_t sink;

// Neither of these tables holds states.
static bool checksum(void) {
  uint32_t sum = 0;
  for (; at < end; at++) {
    sum = REMAINDERS[(sum ^ *at) & 255] ^ sum >> 8;
    sink += CLASSES[*at] & 8;
  }
  sink = sum;
  return false;
}

static bool many_states(void) {
  unsigned state = 0;
  for (; at < end; at++)
    state = STATES[(state * 5 + *at) % 1024];
  sink = state;
  return false;
}

static bool (*puzzle)(void);

int LLVMFuzzerInitialize(int *count, char ***arguments) {
#define CHOOSE(name)                    \
  if (!strcmp(getenv("PUZZLE"), #name)) \
    puzzle = name;
  CHOOSE(keywords) CHOOSE(keyword_list) CHOOSE(spelt_keywords) CHOOSE(pointers) CHOOSE(call_order) CHOOSE(flags)
  CHOOSE(tally) CHOOSE(prefix) CHOOSE(extra_counters) CHOOSE(automaton) CHOOSE(checksum) CHOOSE(many_states)
  CHOOSE(letters)
  for (int i = 0; i < 256; i++)
    scrambled[i] = i * 167 + 13;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  at = data, end = data + size;
  if (puzzle())
    abort(); // BUG
  return 0;
}
