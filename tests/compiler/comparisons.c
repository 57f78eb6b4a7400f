#include <string.h>

static int name_equals(const char *name, const char *word) { return *name == *word; }

int main(int argc, char **argv) {
  const char *text = argv[1];
  const unsigned char *bytes = (const unsigned char *)text;
  unsigned long wide = strlen(text);
  int score = 'z' < bytes[0];
  score += text[0] == -2;
  score += bytes[0] == argc;
  score += wide == 0x1122334455;
  switch (bytes[1]) {
  case 'x':
  case 0xf0:
    score++;
  }
  score += strncmp(text, "GIF89", 5) + name_equals(text, "word");
  return score & 0;
}
