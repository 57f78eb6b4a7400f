//! Asks `asiago-cc` for what the cache lacks.
//!
//! The request goes to its standard input. It answers with a line for each step done, and with an
//! error, if any, on standard error.

use std::borrow::Cow;
use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use asiago_program::Sanitizer;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::section::Capture;
use crate::{Digest, Variant, tools};

/// The one argument with which `asiago-cc` serves a request.
pub const DERIVE_FLAG: &str = "--asiago-derive";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Product {
    Executable(Variant),
    /// A `Program` with these sanitizers' targets, in postcard's encoding.
    Description(Vec<Sanitizer>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request<'a> {
    pub capture: Cow<'a, Capture>,
    /// Each with the name of the file to write in `folder`.
    pub products: Vec<(Product, String)>,
    pub cache: Cache,
    /// An empty scratch folder of the cache.
    #[serde(with = "crate::path_bytes")]
    pub folder: PathBuf,
}

/// Steps done, of those that the cache did not spare. A step is one unit in one variant, or a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.done, self.total)
    }
}

impl Progress {
    fn parse(line: &str) -> Option<Self> {
        let (done, total) = line.split_once('/')?;
        Some(Self { done: done.parse().ok()?, total: total.parse().ok()? })
    }
}

/// The cached file of each product, pinned.
pub(crate) fn obtain(
    cache: &Cache,
    capture: &Capture,
    id: Digest,
    products: &[Product],
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<PathBuf>> {
    if products.iter().any(|product| matches!(product, Product::Executable(_))) {
        cache.check_executable()?;
    }
    let compiler = tools::compiler()?;
    // The runtime is part of the compiler's executable, so a new one means a new link. The units'
    // objects have keys of their own, which outlast it.
    let stamp = fs::metadata(&compiler).map(|file| (file.len(), file.mtime(), file.mtime_nsec()))?;
    let name = |product: &Product| {
        let key = Digest::of(&(id, &capture.link, &capture.modules, stamp, product));
        match product {
            Product::Executable(variant) => format!("{variant}-{key}"),
            Product::Description(_) => format!("program-{key}"),
        }
    };
    let missing = || {
        let mut missing: Vec<_> = products.iter().map(|product| (product.clone(), name(product))).collect();
        missing.retain(|(_, name)| !cache.pin(name));
        missing.sort_by(|a, b| a.1.cmp(&b.1));
        missing.dedup();
        missing
    };

    if !missing().is_empty() {
        // Whoever had the turn before may have been making the same things.
        let _turn = cache.take_turn(id)?;
        let products = missing();
        if !products.is_empty() {
            let scratch = cache.scratch()?;
            let request = Request {
                capture: Cow::Borrowed(capture),
                products,
                cache: cache.clone(),
                folder: scratch.path().into(),
            };
            ask(&compiler, &request, progress).map_err(|error| cache.explain(error))?;
            for (_, name) in &request.products {
                cache.store_pinned(name, &request.folder.join(name))?;
            }
            cache.trim();
        }
    }
    Ok(products.iter().map(|product| cache.path(&name(product))).collect())
}

fn ask(compiler: &Path, request: &Request, progress: &mut dyn FnMut(Progress)) -> Result<()> {
    let (input, errors) = (request.folder.join("request"), request.folder.join("errors"));
    fs::write(&input, postcard::to_stdvec(request)?)
        .with_context(|| format!("cannot write {}", input.display()))?;
    let mut child = Command::new(compiler)
        .arg(DERIVE_FLAG)
        .stdin(File::open(&input)?)
        .stdout(Stdio::piped())
        .stderr(File::create(&errors)?)
        .spawn()
        .with_context(|| format!("cannot run {}", compiler.display()))?;
    let lines = BufReader::new(child.stdout.take().expect("it was piped")).lines();
    lines.map_while(Result::ok).filter_map(|line| Progress::parse(&line)).for_each(progress);
    let status = child.wait()?;
    if !status.success() {
        match String::from_utf8_lossy(&fs::read(&errors)?).trim() {
            "" => bail!("{} ended with {status}", compiler.display()),
            message => bail!("{message}"),
        }
    }
    Ok(())
}
