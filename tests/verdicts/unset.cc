// Uninitialized values among the C++ library, and correct uses of it. The input starts with the name of a case.
// The line that uses an uninitialized value ends in the name of its case.
#include <array>
#include <chrono>
#include <fstream>
#include <functional>
#include <iomanip>
#include <list>
#include <locale>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <system_error>
#include <unordered_map>
#include <vector>

struct Case {
  const char *name;
  void (*run)();
} cases[64];
int count;

#define CASE(name)                                                                                             \
  static void name();                                                                                          \
  static Case listed_##name = cases[count++] = {#name, name};                                                  \
  static void name()
#define APART __attribute__((noinline))

volatile int sink, zero;
#define USE(value)                                                                                             \
  if ((value) == 42)                                                                                           \
  sink = __LINE__
#define USE_ALL(range)                                                                                         \
  for (auto one : range)                                                                                       \
  USE(one)

// Keeps the optimizer from seeing what is written.
template <class T> static T &hidden(T &value) {
  T *volatile pointer = &value;
  return *pointer;
}

struct Half {
  int set, unset;
  Half() : set(1) {}
};
struct Large {
  long set[4], unset;
  Large() : set{} {}
};
struct Named {
  std::string name = "a name that is too long to be kept inside";
  bool unset;
  Named() {}
};
struct Failure : std::runtime_error {
  Large details;
  Failure(const Large &details) : runtime_error("failure"), details(details) {}
};

APART Half make_half() {
  Half half;
  return hidden(half);
}
APART void take_large(Large large) {
  USE(hidden(large).unset); // unset_by_value
}
APART std::optional<long> take_optional(std::optional<long> value) { return hidden(value); }
// Leaves poison where the library's frames will be, and where the shadow of arguments and results travels.
APART void litter() {
  char junk[8192];
  hidden(junk[0]) = 0;
  std::optional<long> none;
  sink = take_optional(hidden(none)).has_value();
}

// clang-format off
CASE(unset_new) {
  std::unique_ptr<int> number(new int);
  USE(hidden(*number)); // unset_new
}
CASE(unset_array) {
  std::unique_ptr<short[]> numbers(new short[100]);
  numbers[0] = 1;
  USE(hidden(numbers[99])); // unset_array
}
CASE(unset_local) {
  std::string text = std::to_string(sink);
  std::array<int, 4> numbers;
  USE(hidden(numbers)[text.size()]); // unset_local
}
CASE(unset_after_string) {
  Named named;
  hidden(named).name += "more";
  if (hidden(named).unset) sink = 1; // unset_after_string
}
CASE(unset_after_locale) {
  struct { std::locale locale; int unset; } holder;
  USE(hidden(holder).unset); // unset_after_locale
}
CASE(unset_in_vector) {
  std::vector<Half> halves(1);
  hidden(halves).resize(100);
  USE(hidden(halves)[0].unset); // unset_in_vector
}
CASE(unset_in_map) {
  std::map<int, Half> halves;
  for (int key = 0; key < 9; key++) halves[key].set++;
  USE(hidden(halves)[4].unset); // unset_in_map
}
CASE(unset_in_hash_table) {
  std::unordered_map<int, Half> halves;
  for (int key = 0; key < 40; key++) halves[key].set++;
  USE(hidden(halves)[4].unset); // unset_in_hash_table
}
CASE(unset_in_list) {
  std::list<Half> halves(3);
  USE(hidden(halves).back().unset); // unset_in_list
}
CASE(unset_in_shared) {
  auto half = std::make_shared<Half>();
  USE(hidden(*half).unset); // unset_in_shared
}
CASE(unset_in_closure) {
  Large large;
  std::function<void()> use = [copy = hidden(large)] { USE(copy.unset); }; // unset_in_closure
  hidden(use)();
}
CASE(unset_in_exception) {
  Large large;
  try { throw Failure(hidden(large)); } catch (Failure &failure) {
    USE(hidden(failure).details.unset); // unset_in_exception
  }
}
CASE(unset_by_exception) {
  int number;
  try { hidden(number) = std::stoi("none"); } catch (std::invalid_argument &) {}
  USE(hidden(number)); // unset_by_exception
}
CASE(unset_failed_extraction) {
  int first, second;
  std::istringstream("7") >> first >> second;
  USE(first);
  USE(second); // unset_failed_extraction
}
CASE(unset_short_read) {
  char bytes[16];
  std::istringstream("abc").read(bytes, sizeof bytes);
  USE(bytes[2]);
  USE(bytes[3]); // unset_short_read
}
CASE(unset_past_line) {
  char line[32];
  std::istringstream("ab\ncd").getline(line, sizeof line);
  USE(line[8]); // unset_past_line
}
CASE(unset_in_string) {
  char bytes[40];
  std::string text(hidden(bytes), sizeof bytes), copy = hidden(text) + "more";
  USE(hidden(copy)[20]); // unset_in_string
}
CASE(unset_printed) {
  Half half;
  std::ostringstream() << hidden(half).unset; // unset_printed
}
CASE(unset_compared) {
  char bytes[64];
  bytes[0] = 'a';
  USE(memcmp(hidden(bytes), "abcdefgh", 8 + zero)); // unset_compared
}
CASE(unset_returned) {
  USE(make_half().unset); // unset_returned
}
CASE(unset_by_value) {
  Large large;
  take_large(hidden(large));
}
CASE(unset_computed) {
  Half half;
  auto sum = std::make_unique<int>(0);
  hidden(*sum) = hidden(half).unset * 3 + 1;
  USE(hidden(*sum)); // unset_computed
}
CASE(unset_bit_field) {
  struct { unsigned set : 3, unset : 5; } bits;
  hidden(bits).set = 1;
  if (hidden(bits).unset == 9) sink = 2; // unset_bit_field
}
CASE(unset_reallocated) {
  int *numbers = (int *)realloc(hidden(*(new (malloc(16)) std::array<int, 4>)).data(), 4000);
  USE(hidden(numbers[2])); // unset_reallocated
  free(numbers);
}

// Every value of a byte, often enough that some match the pattern.
static std::string all_bytes() {
  std::string bytes;
  for (int index = 0; index < 4096; index++) bytes.push_back(char(index * 7 + index / 256));
  return bytes;
}

struct Recorder : std::streambuf {
  std::string text;
  int overflow(int letter) override { litter(); text += char(letter); return letter; }
  std::streamsize xsputn(const char *letters, std::streamsize size) override {
    USE_ALL(std::string_view(letters, size));
    return size;
  }
  pos_type seekpos(pos_type place, std::ios::openmode) override { USE(place); USE(place.state().__count); return place; }
};
struct Grouping : std::numpunct<char> {
  char do_thousands_sep() const override { return '\''; }
  std::string do_grouping() const override { return "\3"; }
};
struct Doubling : std::num_put<char> {
  iter_type do_put(iter_type out, std::ios_base &stream, char fill, long value) const override {
    return out.failed() ? out : num_put::do_put(out, stream, fill, 2 * value);
  }
};

CASE(fine_short_string) {
  std::string text = "ab";
  hidden(text).append(3, 'c').insert(1, "x").replace(0, 1, "yz").erase(2, 1);
  USE_ALL(text);
  USE(strlen(text.c_str()));
}
CASE(fine_long_string) {
  std::string text = all_bytes(), copy = text.substr(100) + text;
  copy.resize(9000, '\x99');
  USE_ALL(copy);
  USE(copy.find("abc")); USE(copy.compare(text));
}
CASE(fine_wide_string) {
  std::wstring text = L"wide";
  hidden(text) += std::to_wstring(1234567);
  USE_ALL(text);
}
CASE(fine_conversions) {
  size_t used;
  USE(std::stol("-1234 rest", &used)); USE(used); USE(std::stod("-0.75")); USE_ALL(std::to_string(2.5));
}
CASE(fine_output) {
  std::ostringstream out;
  out << 42 << ' ' << -1.5 << std::hex << std::setw(12) << 255u << std::boolalpha << true << &out << std::endl;
  USE_ALL(out.str());
}
CASE(fine_input) {
  int number; double real; short small; bool truth; char letter; std::string word;
  std::istringstream("-1448498775 -0.3 -21846 1 z word") >> number >> real >> small >> truth >> letter >> word;
  USE(number); USE(real); USE(small); USE(truth + 41); USE(letter); USE_ALL(word);
}
CASE(fine_single_bytes) {
  std::istringstream in(all_bytes());
  std::unique_ptr<char[]> bytes(new char[4096]);
  for (int index = 0; index < 4096; index++) in.get(bytes[index]);
  USE_ALL(std::string_view(bytes.get(), 4096));
}
CASE(fine_lone_bytes) {
  std::istringstream in(all_bytes());
  std::unique_ptr<char[]> bytes(new char[4 * 4096]);
  for (int index = 0; index < 4096; index++) {
    in.get(bytes[4 * index]);
    USE(bytes[4 * index]);
  }
}
CASE(fine_checksum) {
  std::istringstream in(all_bytes());
  int sum = 0;
  for (int index = 0; index < 4096; index++) {
    char byte;
    in.get(byte);
    sum += byte;
  }
  USE(sum);
}
CASE(fine_lines) {
  std::istringstream in(all_bytes());
  for (std::string line; std::getline(in, line);) USE_ALL(line);
  USE(in.eof() + 41);
}
CASE(fine_seeking) {
  std::stringstream both;
  both << "some text";
  both.seekg(5); USE(both.tellg()); USE(both.tellp()); USE(both.peek());
}
CASE(fine_file) {
  char bytes[100];
  std::ifstream in("/dev/zero");
  in.read(bytes, sizeof bytes);
  USE_ALL(bytes); USE(in.gcount());
  std::ofstream("/dev/null") << 1.25 << std::endl;
}
CASE(fine_own_buffer) {
  Recorder recorder;
  std::ostream out(&recorder);
  out << 123456 << 2.5 << 'c' << std::setw(9) << "text";
  litter();
  out.seekp(3);
  USE_ALL(recorder.text);
}
CASE(fine_map) {
  std::map<std::string, int> numbers;
  for (int key = 0; key < 200; key++) numbers[std::to_string(key * 7919 % 200)] = key;
  numbers.erase("7");
  auto moved = std::move(hidden(numbers));
  for (auto &[key, value] : moved) USE(value + key[0]);
}
CASE(fine_hash_table) {
  std::unordered_map<int, int> numbers;
  for (int key = 0; key < 300; key++) litter(), numbers[key] = key;
  for (auto &[key, value] : numbers) USE(value);
}
CASE(fine_list) {
  std::list<int> numbers{3, 1, 2}, others{5};
  numbers.splice(numbers.begin(), others); numbers.reverse(); numbers.swap(others);
  USE_ALL(others);
}
CASE(fine_padding) {
  std::vector<std::pair<char, std::string>> pairs;
  for (int index = 0; index < 50; index++) pairs.emplace_back('a', std::string(index, '\xaa'));
  for (auto &pair : pairs) USE_ALL(pair.second);
}
CASE(fine_exception) {
  try { throw std::out_of_range(std::string(40, 'e')); } catch (std::exception &error) { USE(strlen(error.what())); }
}
CASE(fine_library_exception) {
  try { hidden(*std::make_unique<std::string>()).at(5); } catch (std::logic_error &error) { USE_ALL(std::string(error.what())); }
}
CASE(fine_rethrow) {
  std::exception_ptr kept;
  try { throw 42; } catch (...) { kept = std::current_exception(); }
  try { std::rethrow_exception(kept); } catch (int number) { USE(number); }
}
CASE(fine_system_error) {
  std::system_error error(ENOENT, std::generic_category(), "open");
  USE(error.code().value()); USE_ALL(error.code().message()); USE(strlen(error.what()));
}
CASE(fine_locale) {
  std::locale locale("C");
  char letters[8];
  auto &kinds = std::use_facet<std::ctype<char>>(locale);
  kinds.widen("letters", &"letters"[8], letters);
  kinds.toupper(letters, letters + 8);
  USE_ALL(letters); USE_ALL(locale.name()); USE(std::isalpha('a', locale) + 41);
}
CASE(fine_own_facets) {
  std::ostringstream out;
  out.imbue(std::locale(std::locale(out.getloc(), new Grouping), new Doubling));
  litter();
  out << 1234567L;
  USE_ALL(out.str());
}
CASE(fine_time) {
  std::tm time{};
  std::istringstream("2020-02-03") >> std::get_time(&time, "%Y-%m-%d");
  std::ostringstream out;
  out << std::put_time(&time, "%d %b %Y");
  USE_ALL(out.str()); USE(std::chrono::steady_clock::now().time_since_epoch().count());
}
CASE(fine_casts) {
  std::shared_ptr<std::exception> error = std::make_shared<std::range_error>("range");
  USE(bool(std::dynamic_pointer_cast<std::runtime_error>(hidden(error))) + 41);
}
// clang-format on

extern "C" int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  for (int index = 0; index < count; index++)
    if (size >= strlen(cases[index].name) && !memcmp(data, cases[index].name, strlen(cases[index].name)))
      litter(), cases[index].run();
  return 0;
}
