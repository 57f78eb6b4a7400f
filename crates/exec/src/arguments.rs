//! The `@@` in a program's arguments, which stands for its input file.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::ByteSlice;

const PLACEHOLDER: &str = "@@";

pub fn names_input_file(args: &[OsString]) -> bool {
    args.iter().any(|arg| arg.as_bytes().contains_str(PLACEHOLDER))
}

pub fn with_input_file(args: &[OsString], input: &Path) -> Vec<OsString> {
    let expand = |arg: &OsString| arg.as_bytes().replace(PLACEHOLDER, input.as_os_str().as_bytes());
    args.iter().map(expand).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_names_the_input() {
        assert_eq!(with_input_file(&["--in=@@,@@@".into()], "/x".as_ref()), ["--in=/x,/x@"]);
    }
}
