/* A second library, which needs the first. */
#include "parse.h"

int parse_stream(FILE *stream) {
  char text[8];
  return parse(text, fread(text, 1, sizeof text, stream));
}
