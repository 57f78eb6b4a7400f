#include <stdio.h>

int parse_stream(FILE *stream);

int main(void) { return parse_stream(stdin) & 0; }
