// Its answer is the second byte of a file that the assembler includes.
__asm__(".pushsection .rodata\nwhole: .incbin \"blob\"\npart: .incbin \"blob\", 1, 1\n.popsection");
extern const char whole[], part[];

int answer(void) { return whole[1] == part[0] ? part[0] : 0; }
