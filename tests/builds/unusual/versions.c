// Built as a library with versions.map, and as its user, which asks for each version by name.
#ifdef LIBRARY
int old_part(void) { return 40; }
int new_part(void) { return 2; }
__asm__(".symver old_part, part@V1");
__asm__(".symver new_part, part@@V2");
#else
int first(void), second(void);
__asm__(".symver first, part@V1");
__asm__(".symver second, part@V2");
int answer(void) { return first() + second(); }
#endif
