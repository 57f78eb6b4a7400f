#include "../parse.h"
