#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void first(void), second(void);

const char *hidden(void) { return "executable"; }
int from_executable(void) { return 42; }

__attribute__((constructor(101))) static void early(void) { puts("early executable"); }
__attribute__((destructor)) static void late(void) { puts("late executable"); }

static void *use(const char *name) {
  void *handle = dlopen(name, RTLD_NOW);
  ((void (*)(void))dlsym(handle, "plugin"))();
  printf("%s %d\n", ((const char *(*)(void))dlsym(handle, "replaceable"))(), !dlsym(handle, "puts"));
  printf("%d", !dlsym(handle, "hidden"));
  printf(" %d\n", !dlerror());
  return handle;
}

int main(void) {
  first(), second();
  printf("%d %d\n", !dlopen("$ORIGIN/one.so", RTLD_NOW | RTLD_NOLOAD), !dlopen("/missing/one.so", RTLD_NOW));
  void *one = use("$ORIGIN/one.so");
  use("two.so");
  use("foreign.so");
  dlclose(use("one.so"));
  dlclose(one);
  use("one.so");
  printf("%d %d\n", dlsym(RTLD_DEFAULT, "first") == (void *)first, !dlsym(RTLD_DEFAULT, "plugin"));
  printf("%d\n", dlsym(dlopen("libsecond.so", RTLD_NOW), "second") == (void *)second);
}
