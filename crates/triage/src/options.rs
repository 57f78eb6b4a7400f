//! The options of a stock sanitizer: the user's, then ours. A later option wins, and the environment
//! wins over `__asan_default_options`, so whatever we do not name stays as the user set it.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use asiago_abi::Sanitizer;

/// What parsing relies on. Every variable can set these, so they go at the end of each.
const PARSABLE: &str = "color=never:print_summary=1:log_exe_name=0:log_suffix='':log_to_syslog=0:\
    strip_path_prefix='':stack_trace_format='    #%n %p (%m+%o)':symbolize_inline_frames=0:\
    symbolize_vs_style=0:dedup_token_length=0:print_suppressions=1:verbosity=0:help=0:coverage=0:\
    abort_on_error=0:disable_coredump=1:handle_abort=1:handle_sigill=1:handle_sigtrap=1";

/// The options that can hide an error, back at their defaults.
const ASAN_CHECKS: &str = "alloc_dealloc_mismatch=1:new_delete_type_mismatch=1:detect_container_overflow=1:\
    detect_stack_use_after_return=1:allow_user_poisoning=1:poison_heap=1:poison_partial=1:\
    poison_array_cookie=1:replace_str=1:replace_intrin=1:check_malloc_usable_size=1:report_globals=1:detect_odr_violation=2";
const COMMON_CHECKS: &str = "check_printf=1:strict_memcmp=1:intercept_memcmp=1:intercept_strlen=1:\
    intercept_strchr=1:intercept_strstr=1:intercept_strspn=1:intercept_strpbrk=1:intercept_strtok=1:\
    intercept_strndup=1:intercept_memmem=1:leak_check_at_exit=1:detect_leaks=1";

/// How one run differs from the user's own settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub look_for_leaks: bool,
    /// Undo what the user turned off.
    pub all_checks: bool,
    /// Leave out the user's suppression files.
    pub unsuppressed: bool,
    /// Fill uninitialized memory with the second pattern.
    pub other_fill: bool,
    /// For `ASAN_OPTIONS`.
    pub asan: Vec<&'static str>,
    /// For `LSAN_OPTIONS`.
    pub lsan: Vec<&'static str>,
}

/// What all runs of a campaign share.
pub(crate) struct Setting<'a> {
    pub log: &'a Path,
    /// Given if the sanitizer must symbolize by itself, as it does to match suppressions.
    pub symbolizer: Option<&'a Path>,
}

impl Options {
    /// What a person must set to get as far as this run.
    pub fn settings(&self) -> Vec<String> {
        let lists = [("ASAN_OPTIONS", &self.asan), ("LSAN_OPTIONS", &self.lsan)];
        let used = lists.into_iter().filter(|(_, options)| !options.is_empty());
        used.map(|(variable, options)| format!("{variable}={}", options.join(":"))).collect()
    }

    pub fn environment(&self, setting: &Setting) -> Vec<(&'static str, OsString)> {
        let mut common = vec![
            PARSABLE.into(),
            format!("log_path={}", quoted(setting.log)),
            setting.symbolizer.map_or("symbolize=0".into(), |path| {
                format!("symbolize=1:external_symbolizer_path={}", quoted(path))
            }),
        ];
        if self.all_checks {
            common.push(COMMON_CHECKS.into());
        }
        if self.unsuppressed {
            common.push("suppressions=''".into());
        }
        if !self.look_for_leaks {
            common.push("detect_leaks=0".into());
        }
        let value = |sanitizer: Sanitizer| {
            let mut own = vec![sanitizer.row().for_reports];
            match sanitizer {
                Sanitizer::Address => {
                    own.extend(self.all_checks.then_some(ASAN_CHECKS).iter().chain(&self.asan))
                }
                Sanitizer::Leak => own.extend(&self.lsan),
                Sanitizer::Undefined if self.all_checks => own.push("silence_unsigned_overflow=0"),
                _ => {}
            }
            let mut value = env::var_os(sanitizer.row().variable).unwrap_or_default();
            value.push(format!(":{}:{}", common.join(":"), own.join(":")));
            (sanitizer.row().variable, value)
        };
        Sanitizer::all().map(value).collect()
    }
}

pub fn environment_names_suppressions() -> bool {
    Sanitizer::all()
        .filter_map(|one| env::var_os(one.row().variable))
        .any(|value| value.to_string_lossy().contains("suppressions"))
}

fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.contains('\'') { format!("\"{path}\"") } else { format!("'{path}'") }
}
