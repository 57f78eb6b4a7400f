//! The number by which a guard names its UBSan check.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use asiago_variant::tools;

use crate::process;

/// The numbers change with clang's version, and it prints them in one place only: among the arguments of the
/// pass that drops the checks which were given a cut-off.
pub fn check_numbers(checks: &[String]) -> Result<Vec<u64>> {
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let cutoffs: Vec<_> = checks.iter().map(|check| format!("{check}=0.5")).collect();
    let output = process::child(tools::clang()?)
        .args(["-O1", "-S", "-xc", "-", "-o", "-", "-mllvm", "-print-pipeline-passes"])
        .arg(format!("-fsanitize={}", checks.join(",")))
        .arg(format!("-fsanitize-skip-hot-cutoff={}", cutoffs.join(",")))
        .stdin(Stdio::null())
        .output()
        .context("cannot run clang")?;
    let pipeline = String::from_utf8_lossy(&output.stdout);
    let lists = pipeline.split("cutoffs[").skip(1).filter_map(|rest| rest.split(']').next());
    let numbers: Vec<_> = lists.flat_map(|list| list.split([',', '|'])).flat_map(str::parse).collect();
    ensure!(
        numbers.len() == checks.len(),
        "this clang does not tell UBSan's checks apart; build with -fsanitize=undefined,vptr. {}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(numbers)
}
