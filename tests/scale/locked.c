// Holds a lock file with a fixed name while it works, and reads a file that its set-up has made. The first of its
// two bugs leaves the lock behind.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TABLE "/tmp/asiago-test-table"
#define LOCK "/tmp/asiago-test-lock"

static volatile unsigned sink;

int LLVMFuzzerInitialize(int *argc, char ***argv) { return close(creat(TABLE, 0600)); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (access(TABLE, R_OK) != 0 || close(open(LOCK, O_WRONLY | O_CREAT | O_EXCL, 0600)) != 0) return 0;
  if (size == 5 && !memcmp(data, "first", 5)) abort();
  if (size > 8) sink = data[size];
  unlink(LOCK);
  return 0;
}
