int main(void) {
  volatile int *volatile pointer;
  {
    int inner = 0;
    pointer = &inner;
  }
  return *pointer;
}
