// A program may give a function of its own the name of one that the runtime intercepts.
#include "../case.h"

NOINLINE long ftime(long number) { return number + 2; }

GOOD(a_function_of_the_program_wins) { check(hide(ftime)(1) == 3); }
