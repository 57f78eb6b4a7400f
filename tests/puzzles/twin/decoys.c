// Has the name of another source file.
int twin(int value) { return value + 1; }
