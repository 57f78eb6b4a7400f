// Built several times, as libraries and as plugins, with NAME and ENTRY set. What it prints depends on
// which definitions the loader chooses, and on when it runs constructors and destructors.
#include <stdio.h>
#include <stdlib.h>

#define HIDDEN __attribute__((visibility("hidden")))

extern "C" {
HIDDEN const char *hidden() { return NAME; }
__attribute__((noinline, weak)) const char *replaceable() { return NAME; }
const char *replaceable_data = NAME;
const char *local_by_script = NAME;
int from_executable();
__attribute__((section("registry"), used)) static const char *entry = NAME;
extern HIDDEN const char *__start_registry[], *__stop_registry[];
}

struct HIDDEN Own {
  Own() { printf("construct %s\n", NAME); }
  ~Own() { printf("destruct %s\n", NAME); }
};

inline int &shared_count() {
  static int count;
  return count;
}

static Own own;
static int zero, ten = 10;

__attribute__((constructor(200))) static void early() { printf("early %s\n", NAME); }
__attribute__((destructor)) static void late() { printf("late %s\n", NAME); }

extern "C" void ENTRY() {
  printf("%s: %s %s %s %s %d %d %d %d %d\n", NAME, hidden(), replaceable(), replaceable_data, local_by_script,
         from_executable(), int(__stop_registry - __start_registry), ++shared_count(), zero++, ten++);
  try {
    throw 7;
  } catch (int) {
  }
}
