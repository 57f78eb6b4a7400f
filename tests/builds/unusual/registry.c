// Adds up a table whose bounds registry.ld defines.
static const int first __attribute__((used, section("parts"))) = 40;
static const int second __attribute__((used, section("parts"))) = 2;
extern const int parts_begin[], parts_end[];

int answer(void) {
  int sum = 0;
  for (const int *part = parts_begin; part < parts_end; part++)
    sum += *part;
  return sum;
}
