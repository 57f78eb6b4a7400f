//! `asiago report`.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use asiago_report::{Campaign, html, lcov, sarif};

use super::Exit;
use crate::project::ProjectFolder;
use crate::terminal::tell;
use crate::triaging::ReportArgs;
use crate::units::count;

pub fn report(args: ReportArgs) -> Result<Exit> {
    let campaign = match ProjectFolder::is_one(&args.out) {
        true => ProjectFolder::open(&args.out)?.campaign(&env::current_dir()?)?,
        false => Campaign::read(&args.out, &env::current_dir()?)?,
    };
    for damage in &campaign.damaged {
        tell(&format!("note: {} is left out: {}", damage.path.display(), damage.why));
    }
    if let Some(coverage) = campaign.coverage.as_ref().filter(|coverage| coverage.unmeasured > 0) {
        tell(&format!(
            "note: the coverage lacks {}, which there was no time to measure",
            count(coverage.unmeasured, "corpus input")
        ));
    }
    let is_default = args.sarif.is_none() && args.lcov.is_none();
    if let Some(path) = args.html.or(is_default.then(|| args.out.join("report.html"))) {
        write(&path, &html(&campaign))?;
    }
    if let Some(path) = args.sarif {
        write(&path, &format!("{:#}\n", sarif(&campaign)))?;
    }
    if let Some(path) = args.lcov {
        let coverage = campaign.coverage.as_ref().with_context(|| {
            format!(
                "{} holds no coverage yet; let `asiago fuzz` run on it for a few seconds",
                args.out.display()
            )
        })?;
        write(&path, &lcov(coverage))?;
    }
    Ok(Exit::Success)
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    tell(&format!("wrote {}", path.display()));
    Ok(())
}
