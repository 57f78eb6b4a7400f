/* The input is a configuration; parse it, and print it in each format. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include "ucl.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = memcpy(calloc(1, size + 1), data, size);
  struct ucl_parser *parser = ucl_parser_new(0);
  ucl_parser_register_variable(parser, "NAME", "value");
  /* The macros with this word in their names open files. */
  if (!strstr(text, "include") && ucl_parser_add_string(parser, text, 0)) {
    ucl_object_t *top = ucl_parser_get_object(parser);
    for (int format = UCL_EMIT_JSON; top && format <= UCL_EMIT_YAML; format++) free(ucl_object_emit(top, format));
    if (top) ucl_object_unref(top);
  }
  ucl_parser_free(parser);
  free(text);
  return 0;
}
