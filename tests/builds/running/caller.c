/* A library of another compiler, which calls back into the program. */
int answer(void);

int relay(void) { return answer(); }
