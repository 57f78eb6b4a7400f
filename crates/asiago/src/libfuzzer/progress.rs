//! libFuzzer's lines of progress.

use std::io::{self, Write};

use asiago_store::Status;

use super::corpus::{Corpus, peak_rss_mb};
use crate::terminal::tell;

fn speed(status: &Status) -> u64 {
    status.execs.checked_div(status.elapsed_s as u64).unwrap_or(0)
}

pub fn line(word: &str, status: &Status, corpus: &Corpus, more: &str) {
    let (inputs, bytes) = corpus.size();
    let bytes = match bytes {
        ..0x4000 => format!("{bytes}b"),
        0x4000..0x100_0000 => format!("{}Kb", bytes >> 10),
        _ => format!("{}Mb", bytes >> 20),
    };
    let text = format!(
        "#{}\t{word:6} cov: {edges} ft: {edges} corp: {inputs}/{bytes} lim: {} exec/s: {} rss: {}Mb{more}\n",
        status.execs,
        corpus.max_len,
        speed(status),
        peak_rss_mb(),
        edges = status.edges_covered,
    );
    // Not through `tell`, which would escape the tab. Nothing here comes from the program.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The line of `-fork`. `failures` counts those out of memory, time-outs and crashes.
pub fn fork_line(status: &Status, corpus: &Corpus, [memory, time, crashes]: [u64; 3]) {
    tell(&format!(
        "#{}: cov: {edges} ft: {edges} corp: {} exec/s: {} oom/timeout/crash: {memory}/{time}/{crashes} time: {}s job: 1 dft_time: 0",
        status.execs,
        corpus.size().0,
        speed(status),
        status.elapsed_s as u64,
        edges = status.edges_covered,
    ));
}

pub fn final_stats(status: &Status, corpus: &Corpus) {
    tell(&format!("stat::number_of_executed_units: {}", status.execs));
    tell(&format!("stat::average_exec_per_sec:     {}", speed(status)));
    tell(&format!("stat::new_units_added:          {}", corpus.added));
    tell(&format!("stat::peak_rss_mb:              {}", peak_rss_mb()));
}
