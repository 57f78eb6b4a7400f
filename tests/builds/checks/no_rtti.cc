#include "classes.h"

Plain::~Plain() {}
int Plain::number() { return 1; }
Plain *make_plain() { return new Plain; }
