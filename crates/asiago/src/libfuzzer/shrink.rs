//! `-merge`, `-minimize_crash` and `-cleanse_crash`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use asiago_campaign::{Examiner, MergeSettings, Merged};
use asiago_store::read_inputs;

use super::failure::{self, Failure};
use super::{Call, read, tell_notes, write};
use crate::terminal::tell;

/// libFuzzer's default.
const MINIMIZE_TIME: Duration = Duration::from_secs(600);
const BLANKS: [u8; 2] = [b' ', 0xff];

pub fn merge(call: &Call) -> Result<u8> {
    let [out, inputs @ ..] = &call.flags.inputs[..] else { bail!("Merge requires two or more corpus dirs") };
    if inputs.is_empty() {
        tell("INFO: Merge requires two or more corpus dirs");
        return Ok(0);
    }
    call.flags.inputs.iter().try_for_each(|folder| call.require_folder(folder))?;
    let present = read_inputs(out)?.len();
    let offered: usize = inputs.iter().map(|folder| Ok(read_inputs(folder)?.len())).sum::<Result<_>>()?;
    tell(&format!("MERGE-OUTER: {} files, {present} in the initial corpus", present + offered));
    let settings =
        MergeSettings { run: call.run.clone(), inputs: inputs.to_vec(), out: out.clone(), hit_counts: true };
    let merged = if offered == 0 {
        Merged::default()
    } else {
        asiago_campaign::merge(call.program, &settings, &mut tell_notes)?
    };
    for left in merged.left_out.iter().filter(|left| !left.kind.starts_with("rejected")) {
        tell(&format!("MERGE-INNER: '{}' caused a failure: {}", left.input, left.kind));
        failure::save(&call.flags, Failure::of(&left.kind.as_str().into()), &read(left.input.as_ref())?)?;
    }
    tell(&format!(
        "MERGE-OUTER: {} new files with {} new features added; {} new coverage edges",
        merged.added, merged.features_added, merged.edges_added
    ));
    Ok(0)
}

pub fn minimize(call: &Call) -> Result<u8> {
    let path = only_input(call, "-minimize_crash")?;
    let original = read(path)?;
    tell(&format!("CRASH_MIN: minimizing crash input: '{}' ({} bytes)", path.display(), original.len()));
    let time = call.flags.positive("max_total_time").map_or(MINIMIZE_TIME, Duration::from_secs);
    let input = asiago_campaign::minimize(call.program, &call.run, path, time, &mut tell_notes)?.input;
    let is_exact = call.flags.text("exact_artifact_path").is_some();
    let mut result = path.to_owned();
    if is_exact || input.len() < original.len() {
        result = failure::artifact_path(&call.flags, "minimized-from", &original);
        write(&result, &input)?;
    }
    tell(&format!(
        "CRASH_MIN: failed to minimize beyond '{}' ({} bytes), exiting",
        result.display(),
        input.len()
    ));
    Ok(0)
}

pub fn cleanse(call: &Call) -> Result<u8> {
    let path = only_input(call, "-cleanse_crash")?;
    let out = call.flags.text("exact_artifact_path").context("-cleanse_crash needs -exact_artifact_path")?;
    let mut examiner = Examiner::start(call.program, &call.run, &mut tell_notes)?;
    let mut input = read(path)?;
    let report = examiner.examine(&input)?;
    let bug = report.with_context(|| format!("the input {} did not crash", path.display()))?.bug;
    // Large pieces first, since most of an input does not matter and each try that fails costs a process.
    let mut pieces = vec![(0, input.len())];
    while let Some((start, end)) = pieces.pop() {
        let mut is_blank = input[start..end].iter().all(|byte| BLANKS.contains(byte));
        for blank in BLANKS {
            let mut tried = input.clone();
            tried[start..end].fill(blank);
            if !is_blank && examiner.examine(&tried)?.is_some_and(|report| report.bug.id == bug.id) {
                tell(&format!("CLEANSE: Replaced bytes {start} to {} with {blank:#x}", end - 1));
                (input, is_blank) = (tried, true);
                // A runner may not wait for the end.
                write(out.as_ref(), &input)?;
            }
        }
        if !is_blank && end - start > 1 {
            pieces.extend([(start.midpoint(end), end), (start, start.midpoint(end))]);
        }
    }
    write(out.as_ref(), &input).map(|()| 0)
}

fn only_input<'a>(call: &'a Call, flag: &str) -> Result<&'a Path> {
    ensure!(call.flags.inputs.len() == 1, "{flag} should be given one input file");
    Ok(&call.flags.inputs[0])
}
