// Functions that the loader chooses among, by the compiler's resolver and by one that calls checked code.
static int table[2] = {0, 1};
static volatile int wanted = 1;

__attribute__((target_clones("avx2", "default"))) int half(void) { return 21; }

static int wrong(void) { return 0; }
static int right(void) { return 21; }
__attribute__((noinline)) static int choice(void) { return table[wanted]; }
static void *resolve(void) { return choice() ? right : wrong; }
int other_half(void) __attribute__((ifunc("resolve")));

int answer(void) { return half() + other_half(); }
