#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int parse(const char *text, size_t size);
