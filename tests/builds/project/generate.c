/* The build runs this. It leaks and overflows, as such tools do, and that must not stop the build. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **arguments) {
  volatile int large = INT_MAX;
  large += count;
  return fprintf(fopen(arguments[1], "w"), "#define MAGIC \"%s\"\n", strdup("BUG!")) < 0;
}
