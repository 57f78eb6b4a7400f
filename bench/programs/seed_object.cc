// Compiled to the seed of nm, objdump and size: code, data, bss, relocations and mangled names.
namespace shape {
int scale = 3;
int calls;
int report(const char *what, int value);

int area(int width, int height) {
  calls++;
  return report("area", width * height * scale);
}
}  // namespace shape
