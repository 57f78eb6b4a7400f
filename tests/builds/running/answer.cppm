export module answer;

export int answer(int index) {
  int *numbers = new int[2]{42, 42}, result = numbers[index];
  delete[] numbers;
  return result;
}
