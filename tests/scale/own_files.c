/* Aborts unless it can read a file and write over another, both by relative paths of its own. */
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  char name[64];
  snprintf(name, sizeof name, "./tables/%zu.txt", size % 2);
  FILE *table = fopen(name, "r"), *spool = fopen("spool.tmp", "w");
  if (!table || !spool) abort();
  fwrite(data, 1, size, spool);
  fclose(spool);
  fclose(table);
  return 0;
}
