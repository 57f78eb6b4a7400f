//! Where the files of a bundle are.
//!
//! A runner must take none of its files for a fuzz target. ClusterFuzz searches folders and goes by the name, so
//! each ends in `.asiago`. OSS-Fuzz's check of a build takes any executable at the top that names a harness, so the
//! variants have a folder. The program stays at the top, where a harness looks for its data, but cannot be run.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::request::Product;

#[derive(Clone, Debug)]
pub struct Bundle {
    pub folder: PathBuf,
    /// The program's file name.
    pub name: String,
}

impl Bundle {
    /// The folder of the shared libraries. A program that needs none has none.
    pub fn libraries(&self) -> PathBuf {
        self.path("libraries")
    }

    pub(crate) fn find(&self, product: &Product) -> Result<PathBuf> {
        present(self.place(product))
    }

    pub(crate) fn variants(&self) -> PathBuf {
        self.path("variants")
    }

    pub(crate) fn place(&self, product: &Product) -> PathBuf {
        self.variants().join(match product {
            Product::Executable(variant) => format!("{variant}.asiago"),
            Product::Description(_) => "graph.asiago".into(),
        })
    }

    pub(crate) fn path(&self, part: &str) -> PathBuf {
        self.folder.join(format!("{}.{part}.asiago", self.name))
    }
}

pub(crate) fn present(path: PathBuf) -> Result<PathBuf> {
    ensure!(path.is_file(), "{} is missing; copy the bundle's whole folder", path.display());
    Ok(path)
}
