//! Where the files of a bundle are.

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
        self.present(&part(product))
    }

    pub(crate) fn present(&self, part: &str) -> Result<PathBuf> {
        let path = self.path(part);
        ensure!(path.is_file(), "{} is missing; copy the bundle's whole folder", path.display());
        Ok(path)
    }

    pub(crate) fn path(&self, part: &str) -> PathBuf {
        self.folder.join(format!("{}.{part}.asiago", self.name))
    }
}

pub(crate) fn part(product: &Product) -> String {
    match product {
        Product::Executable(variant) => variant.to_string(),
        Product::Description(_) => "graph".into(),
    }
}
