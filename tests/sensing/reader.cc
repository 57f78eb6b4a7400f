// Reads its input in many ways, from the file that it is given or else from standard input.
#include <cstdio>
#include <fcntl.h>
#include <fstream>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile int sink, zero;
#define SEE(value, number) (sink = (long)(value) + zero == (number))

int main(int count, char **arguments) {
  char buffer[64], *line = nullptr;
  size_t room = 0;
  FILE *stream = count > 1 ? fopen(arguments[1], "r") : stdin;
  SEE(getc(stream), 1001);
  fread(buffer, 2, 2, stream);
  SEE(buffer[3], 1002);
  fgets(buffer, sizeof buffer, stream);
  SEE(buffer[1], 1003);
  getline(&line, &room, stream);
  SEE(line[0], 1004);
  SEE(getc_unlocked(stream), 1005);

  int file = fileno(stream);
  lseek(file, 10, SEEK_SET);
  SEE(read(file, buffer, sizeof buffer), 1006);
  SEE(buffer[1], 1007);
  pread(file, buffer, 2, 13);
  SEE(buffer[1], 1008);
  struct stat status;
  fstat(file, &status);
  SEE(status.st_size, 1009);
  SEE(((char *)mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0))[15], 1010);
  read(open("/dev/zero", O_RDONLY), buffer, sizeof buffer);
  SEE(buffer[1], 1011);

  std::ifstream in(count > 1 ? arguments[1] : "/dev/stdin");
  in.seekg(2);
  in.read(buffer, 4);
  SEE(buffer[1], 1012);
}
