//! The arguments for cores, machines and the sandbox.

use std::env;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, ensure};
use asiago_campaign::{Fleet, auto_jobs};
use asiago_exec::FLEET_PASSWORD_VARIABLE;
use asiago_fleet::Server;
use clap::Args;

use crate::triaging::FolderArgs;

pub const MOST_JOBS: usize = 1024;

pub fn parse_jobs(text: &str) -> Result<usize, String> {
    let jobs = if text == "auto" { Some(auto_jobs().min(MOST_JOBS)) } else { text.parse().ok() };
    jobs.filter(|jobs| (1..=MOST_JOBS).contains(jobs))
        .ok_or(format!("write a number from 1 to {MOST_JOBS}, or auto"))
}

#[derive(Args)]
pub struct FleetArgs {
    // It is parsed later: an error from here would quote it, with its password.
    /// A Redis or Valkey server that machines share, as redis://HOST or rediss://HOST; the password may be in
    /// ASIAGO_FLEET_PASSWORD
    #[arg(long, help_heading = "Fleet", value_name = "URL")]
    fleet: Option<String>,
    /// Which campaign on that server [default: the program's name]
    #[arg(long, help_heading = "Fleet", value_name = "NAME", requires = "fleet")]
    fleet_name: Option<String>,
}

impl FleetArgs {
    pub fn read(&self) -> Result<Option<Fleet>> {
        let Some(url) = &self.fleet else { return Ok(None) };
        let name = self.fleet_name.clone();
        ensure!(
            name.as_ref().is_none_or(|name| (1..=200).contains(&name.len())),
            "--fleet-name takes 1 to 200 bytes"
        );
        let password = env::var_os(FLEET_PASSWORD_VARIABLE).map(OsStringExt::into_vec);
        Ok(Some(Fleet { server: Server::parse(url, password)?, name }))
    }
}

#[derive(Args)]
#[command(mut_arg("out", |out| out.conflicts_with("fleet")))]
pub struct StatusArgs {
    #[command(flatten)]
    pub folder: FolderArgs,
    #[command(flatten)]
    pub fleet: FleetArgs,
}
