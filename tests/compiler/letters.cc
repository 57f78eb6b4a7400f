#include "shared.h"

int largest_letter(const std::string &text) { return largest(std::vector<int>(text.begin(), text.end())); }
