/* Built with plain clang. */
int foreign_result(int value) { return value; }

void foreign_fill(volatile char *to, int len) {
  while (len--) to[len] = 7;
}

void foreign_call(void (*function)(int), int value) { function(value); }
