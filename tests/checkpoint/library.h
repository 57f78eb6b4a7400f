/* An interpreter whose set-up is dear, with a bug for each first letter of its program. */
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOLS = 1000 };

typedef struct Symbol {
  struct Symbol *next;
  char name[24];
} Symbol;

typedef struct {
  Symbol *symbols;
  char *stale, *scratch;
  int runs;
} Interpreter;

/* Only globals lead to these. */
static Symbol *volatile registry;
static char *volatile cache;
static volatile int largest = INT_MAX;

__attribute__((noinline)) static int matches(int left, int right) { return left == right ? largest : 0; }

__attribute__((noinline)) static void interpreter_init(Interpreter *self) {
  *self = (Interpreter){NULL, (char *)malloc(8), (char *)malloc(16), 0};
  free(self->stale);
  for (int index = 0; index < SYMBOLS; index++) {
    Symbol *symbol = (Symbol *)calloc(1, sizeof *symbol);
    symbol->next = self->symbols;
    symbol->name[0] = matches(index, 7) != 0;
    self->symbols = symbol;
  }
  registry = (Symbol *)calloc(1, sizeof *registry);
  registry->next = (Symbol *)calloc(1, sizeof *registry);
  cache = (char *)malloc(100);
#ifdef OVERFLOWS_IN_SET_UP
  self->runs = largest + 1 == 0;
#endif
#ifdef FAULTS_IN_SET_UP
  self->scratch[16 + self->runs] = 0;
#endif
}

__attribute__((noinline)) static void interpreter_run(Interpreter *self, const char *text) {
  if (self->runs++ || self->symbols->name[1]) abort();
  self->symbols->name[1] = 1;
  switch (text[0]) {
  case 'o': self->scratch[15 + strlen(text)] = 0; break;
  case 'u': self->runs = *self->stale; break;
  case 'd': free(self->scratch); break;
  case 'l': self->scratch = NULL; break;
  case 'g': cache = NULL; break;
  case 'r': registry->next = NULL; break;
  case 'n': cache = strdup(text); free(cache); break;
  /* No leaks: a block of the set-up holds a new one, and one of its blocks changes hands. */
  case 'k': registry->next->next = (Symbol *)calloc(1, sizeof(Symbol)); break;
  case 'm': registry->next->next = self->symbols, self->symbols = NULL; break;
  case 'c': self->runs = matches(text[1], 'x'); break;
  }
}

__attribute__((noinline)) static void interpreter_close(Interpreter *self) {
  for (Symbol *next, *symbol = self->symbols; symbol; symbol = next) {
    next = symbol->next;
    free(symbol);
  }
  free(self->scratch);
}
