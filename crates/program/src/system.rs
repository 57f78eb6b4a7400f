//! Where the inline code of libc, the C++ library and the compiler comes from.

const FOLDERS: &[&str] = &["/include/c++/", "/lib/clang/", "/compiler-rt/lib/", "-linux-gnu/bits/"];
/// The rest of `/usr/include` may be a library under test.
const LIBC_HEADERS: &[&str] = &["ctype.h", "stdio.h", "stdlib.h", "string.h", "wchar.h"];

/// Such code is not the user's to cover, nor to blame for a bug.
pub fn is_system_source(file: &str) -> bool {
    FOLDERS.iter().any(|folder| file.contains(folder))
        || file.strip_prefix("/usr/include/").is_some_and(|header| LIBC_HEADERS.contains(&header))
}
