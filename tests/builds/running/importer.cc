import answer;

extern "C" int getchar();

int main() { return answer(getchar() == '!' ? 2 : 0) - 42; }
