/* Links only when optimized, as code behind a configuration constant often does. */
#include <stdio.h>

#ifndef CONFIGURED
#define CONFIGURED 0
#endif

void left_out(void);

static int is_configured(void) { return CONFIGURED; }

int main(void) {
  if (is_configured())
    left_out();
  puts("42");
}
