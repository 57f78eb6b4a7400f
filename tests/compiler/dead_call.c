/* Links only when optimized, as code behind a configuration constant often does. */
#include <stdio.h>

void left_out(void);

static int is_configured(void) { return 0; }

int main(void) {
  if (is_configured())
    left_out();
  puts("42");
}
