//! Serves a request for variants and descriptions: the units' jobs first, then the links.

mod binding;
mod data_flow;
mod fold;
mod glue;
mod hooks;
mod jobs;
mod layout;
mod link;
mod module_table;
mod program;

use std::fs;
use std::io::{self, Read};

use anyhow::{Context, Result};
use asiago_variant::request::{Product, Request};
use asiago_variant::tools;
pub use glue::NOTHING;
pub use jobs::{JOB_FLAG, work};
use jobs::{Job, Steps, Task};

use crate::passes::Flavor;
use crate::process;

/// Reads a request from standard input, and reports its progress on standard output.
pub fn serve() -> Result<()> {
    process::end_with_parent();
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let Request { capture, products, cache, folder } = postcard::from_bytes(&bytes)
        .context("asiago and asiago-cc are of different versions; install them together")?;
    // Say that a tool is missing now, not after minutes of compiling.
    for (product, _) in &products {
        if let Product::Executable(variant) = product {
            tools::linker()?;
            link::check_runtime(*variant)?;
        }
    }

    let jobs_of = |product: &Product| {
        let task = match product {
            Product::Executable(variant) => Task::Compile(Flavor::in_program(*variant, &capture)),
            Product::Description(sanitizers) => Task::Describe(sanitizers.clone()),
        };
        capture.units.iter().map(|unit| Job::new(unit, task.clone(), &folder)).collect::<Vec<_>>()
    };
    let jobs: Vec<_> = products.iter().map(|(product, _)| jobs_of(product)).collect();
    let missing = jobs::missing(jobs.iter().flatten(), &cache);
    let steps = Steps::announce(missing.len() + products.len())?;
    steps.run(&missing, |job| job.run(&cache))?;

    let products: Vec<_> = products.iter().zip(&jobs).collect();
    steps.run(&products, |((product, name), jobs)| {
        let parts: Vec<_> = jobs.iter().map(Job::output).collect();
        let output = folder.join(name);
        match product {
            Product::Executable(variant) => link::link(&capture, *variant, &parts, &output)
                .with_context(|| format!("cannot link the {variant} variant")),
            Product::Description(_) => {
                Ok(fs::write(output, postcard::to_stdvec(&program::join(&parts, &capture)?)?)?)
            }
        }
    })
}
