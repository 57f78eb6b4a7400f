#include <stdio.h>

int relay(void);

int answer(void) { return 42; }

int main(void) { printf("%d\n", relay()); }
