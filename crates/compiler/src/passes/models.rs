//! How the results of libc's functions depend on the input. Those of all others have no label.

use std::ops::Range;

use crate::llvm::Value;

pub enum Model {
    /// On the arguments' values alone.
    Arguments,
    /// It is a new block, whose size is the product of these arguments.
    Allocation { sizes: Range<usize> },
    /// The runtime's `__asiago_taint_FUNCTION` knows, given the result and these arguments.
    Runtime { function: &'static str, arguments: Range<usize> },
}

pub fn find(name: &str, call: Value) -> Option<Model> {
    let runtime = |function, arguments| Model::Runtime { function, arguments };
    let name = name.trim_start_matches("__isoc23_").trim_start_matches("__");
    let model = match name.trim_end_matches("_chk").trim_end_matches("_unlocked") {
        "tolower" | "toupper" | "towlower" | "towupper" | "isalnum" | "isalpha" | "isblank" | "iscntrl"
        | "isdigit" | "isgraph" | "islower" | "isprint" | "ispunct" | "isspace" | "isupper" | "isxdigit"
        | "htonl" | "htons" | "ntohl" | "ntohs" | "abs" | "labs" | "llabs" | "ffs" | "ldexp" | "pow"
        | "sqrt" | "exp" | "log" | "log2" | "log10" | "fmod" | "lround" | "lrint" => {
            return Some(Model::Arguments);
        }
        "malloc" | "_Znwm" | "_Znam" => Model::Allocation { sizes: 0..1 },
        "calloc" => Model::Allocation { sizes: 0..2 },
        "realloc" | "aligned_alloc" | "memalign" => Model::Allocation { sizes: 1..2 },
        "reallocarray" => Model::Allocation { sizes: 1..3 },
        "memcmp" | "bcmp" | "memcmpeq" => runtime("memcmp", 0..3),
        "strncmp" | "strncasecmp" => runtime("strncmp", 0..3),
        "strcmp" | "strcasecmp" | "strcoll" => runtime("strcmp", 0..2),
        "strlen" | "strnlen" => runtime("strlen", 0..1),
        "strlcpy" => runtime("strlen", 1..2),
        "atoi" | "atol" | "atoll" | "strtol" | "strtoll" | "strtoul" | "strtoull" | "strtoimax"
        | "strtoumax" | "strtol_l" | "strtoll_l" | "strtoul_l" | "strtoull_l" => runtime("number", 0..1),
        "getc" | "fgetc" | "_IO_getc" | "uflow" => runtime("getc", 0..1),
        "getchar" => runtime("getchar", 0..0),
        "read" | "pread" | "pread64" | "fread" | "getline" | "getdelim" => runtime("count", 0..0),
        "ftell" | "ftello" | "ftello64" | "lseek" | "lseek64" => runtime("position", 0..0),
        "stat" | "stat64" | "fstat" | "fstat64" | "lstat" | "lstat64" => runtime("stat", 0..2),
        _ => return None,
    };
    // A program may declare a function of its own by the same name.
    let arguments = call.arguments();
    let is_word = |value: &Value| value.kind().is_pointer() || value.kind().bits().is_some();
    let fits = match &model {
        Model::Allocation { sizes } => call.kind().is_pointer() && sizes.end <= arguments.len(),
        Model::Runtime { arguments: used, .. } => {
            is_word(&call) && arguments.get(used.clone()).is_some_and(|used| used.iter().all(is_word))
        }
        Model::Arguments => true,
    };
    fits.then_some(model)
}
