//! libFuzzer's command line.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The flags that have an effect: name, default and meaning.
pub const HONOURED: [(&str, &str, &str); 35] = [
    ("runs", "-1", "How many inputs to run, -1 for no limit. Every seed runs in any case."),
    ("max_total_time", "0", "If positive, stop after so many seconds."),
    ("stop_file", "", "Stop when this file exists."),
    ("seed", "0", "Makes the search repeatable; 0 picks one."),
    ("max_len", "0", "The longest input; 0 for 4096, or the longest seed up to 1 MiB."),
    ("dict", "", "A dictionary."),
    ("seed_inputs", "", "More seeds, with commas between them; or @ and a file with that list."),
    ("only_ascii", "0", "If 1, the harness gets only printable bytes and white space."),
    ("focus_function", "", "Steer the search to this function."),
    ("timeout", "1200", "If positive, how many seconds one input may take."),
    ("rss_limit_mb", "2048", "If positive, how much memory one input may hold."),
    ("malloc_limit_mb", "0", "If positive, how much one allocation may ask for."),
    ("detect_leaks", "1", "If 0, do not look for leaks."),
    ("artifact_prefix", "", "What goes before the name of an input that fails."),
    ("exact_artifact_path", "", "The file for an input that fails."),
    ("create_missing_dirs", "0", "If 1, make the folders of the corpus and the artifacts."),
    ("error_exitcode", "77", "The exit code for a leak, a deadly signal or a call of exit."),
    ("timeout_exitcode", "70", "The exit code for a time-out."),
    ("fork", "0", "If positive, use so many workers, and honour the three flags below."),
    ("ignore_crashes", "0", "With -fork: go on after a crash or a leak."),
    ("ignore_timeouts", "1", "With -fork: go on after a time-out."),
    ("ignore_ooms", "1", "With -fork: go on after running out of memory."),
    ("jobs", "0", "If positive, stop after so many distinct bugs."),
    ("workers", "0", "With -jobs: how many workers; 0 for half the cores, or -jobs if that is less."),
    ("merge", "0", "If 1, add to the first folder those inputs of the others that cover more."),
    ("set_cover_merge", "0", "The same."),
    ("minimize_crash", "0", "If 1, make the given input smaller while it shows the same bug."),
    ("cleanse_crash", "0", "If 1, blank the bytes of the given input that its bug does not need."),
    ("print_final_stats", "0", "If 1, print statistics at the end."),
    ("verbosity", "1", "If 0, print no progress."),
    ("close_fd_mask", "0", "When running files, drop the program's stdout (1), stderr (2) or both (3)."),
    ("handle_int", "1", "If 0, SIGINT ends the process at once."),
    ("handle_term", "1", "If 0, SIGTERM does."),
    ("ignore_remaining_args", "0", "If 1, the arguments after it are for the harness alone."),
    ("help", "0", "If 1, print this."),
];

/// These tune what asiago does in its own way, so nothing is amiss if they have no effect.
const TUNING: &str = "len_control keep_seed cross_over cross_over_uniform_dist mutate_depth reduce_depth shuffle \
    prefer_small fork_corpus_groups merge_control_file use_counters use_memmem use_value_profile use_cmp shrink \
    reduce_inputs reload report_slow_units print_funcs purge_allocator_interval entropic \
    entropic_feature_frequency_threshold entropic_number_of_rarest_features entropic_scale_per_exec_time \
    handle_segv handle_bus handle_abrt handle_ill handle_fpe handle_trap handle_xfsz handle_usr1 handle_usr2 \
    handle_winexcept";
/// These ask for something that a bundle does not give.
const UNSUPPORTED: &str = "mutation_graph_file print_pcs print_corpus_stats print_coverage print_full_coverage \
    dump_coverage trace_malloc exit_on_src_pos exit_on_item analyze_dict use_clang_coverage data_flow_trace \
    collect_data_flow features_dir";

#[derive(Debug, Default)]
pub struct Flags {
    values: HashMap<&'static str, OsString>,
    /// Folders or files.
    pub inputs: Vec<PathBuf>,
    /// Every word that starts with a dash, since `LLVMFuzzerInitialize` may look at any.
    pub for_harness: Vec<OsString>,
    pub warnings: Vec<String>,
}

impl Flags {
    pub fn parse(words: Vec<OsString>) -> Self {
        let mut flags = Self::default();
        for word in words {
            let is_ours = !flags.is_on("ignore_remaining_args");
            match word.as_bytes().strip_prefix(b"-") {
                Some(flag) => {
                    if is_ours && !flag.starts_with(b"-") {
                        flags.set(flag);
                    }
                    flags.for_harness.push(word);
                }
                None if is_ours => flags.inputs.push(word.into()),
                None => flags.warnings.push(format!(
                    "WARNING: the harness does not get the argument '{}'; only those that start with a dash",
                    word.display()
                )),
            }
        }
        flags
    }

    fn set(&mut self, flag: &[u8]) {
        let (name, value) = flag.split_at(flag.iter().position(|&byte| byte == b'=').unwrap_or(0));
        let is_among = |list: &str| list.split_whitespace().any(|known| known.as_bytes() == name);
        let shown = String::from_utf8_lossy(flag);
        if let Some((known, ..)) = HONOURED.iter().find(|(known, ..)| known.as_bytes() == name) {
            self.values.insert(known, OsStr::from_bytes(&value[1..]).into());
        } else if is_among(UNSUPPORTED) {
            self.warnings
                .extend((value != b"=0").then(|| format!("WARNING: asiago ignores the flag '-{shown}'")));
        } else if !is_among(TUNING) {
            self.warnings
                .push(format!("WARNING: unrecognized flag '-{shown}'; use -help=1 to list all flags"));
        }
    }

    fn value(&self, name: &str) -> &OsStr {
        let (_, default, _) = HONOURED.iter().find(|(known, ..)| *known == name).expect("the flag is listed");
        self.values.get(name).map_or(default.as_ref(), OsString::as_os_str)
    }

    /// `None` if it is empty.
    pub fn text(&self, name: &str) -> Option<&OsStr> {
        Some(self.value(name)).filter(|value| !value.is_empty())
    }

    /// As in libFuzzer, the number ends at the first byte that is no digit.
    pub fn number(&self, name: &str) -> i64 {
        let bytes = self.value(name).as_bytes();
        let digits =
            bytes.strip_prefix(b"-").unwrap_or(bytes).iter().take_while(|byte| byte.is_ascii_digit());
        let size =
            digits.fold(0_i64, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
        if bytes.starts_with(b"-") { -size } else { size }
    }

    pub fn positive(&self, name: &str) -> Option<u64> {
        u64::try_from(self.number(name)).ok().filter(|&number| number > 0)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.number(name) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Flags {
        Flags::parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn the_last_value_wins_and_unknown_flags_only_warn() {
        let flags = parse("-runs=1 a -runs=20x -what=1 -runs --own -use_value_profile=1 -print_pcs=1 b");
        assert_eq!((flags.number("runs"), flags.number("timeout"), flags.text("dict")), (20, 1200, None));
        assert_eq!(flags.inputs, ["a", "b"].map(PathBuf::from));
        assert_eq!((flags.warnings.len(), flags.for_harness.len()), (3, 7));
        let flags = parse("a -ignore_remaining_args=1 -runs=5 b");
        assert_eq!((flags.number("runs"), flags.inputs.len()), (-1, 1));
    }

    #[test]
    fn any_word_is_an_input_or_goes_to_the_harness() {
        let pieces: [&[u8]; 9] = [b"-", b"=", b"runs", b"seed", b"9999999999", b"\xff", b"", b"1", b"-"];
        for number in 0..pieces.len().pow(5) {
            let word: Vec<_> =
                (0..5).map(|at| pieces[number / pieces.len().pow(at) % pieces.len()]).collect();
            let flags = Flags::parse(vec![OsStr::from_bytes(&word.concat()).into()]);
            assert_eq!(flags.inputs.len() + flags.for_harness.len(), 1);
            assert_eq!(flags.positive("runs").is_some(), flags.number("runs") > 0);
        }
    }
}
