//! Which libraries a program may load with `dlopen`: those that the user names, those that the program
//! names, and those that it was seen to load.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::Digest;
use crate::cache::Cache;
use crate::image::{self, is_captured_library};
use crate::libraries::Loader;

/// Files and folders, separated by colons.
const VARIABLE: &str = "ASIAGO_PLUGINS";

/// `program` is the id of the program without its plugins.
pub(crate) fn load(loader: &mut Loader, program: Digest) -> Result<()> {
    let mut plugins = given()?;
    for (module, file) in loader.files() {
        plugins.extend(image::library_names(&file)?.iter().filter_map(|name| loader.find(module, name)));
    }
    plugins.extend(seen(program).into_iter().filter(|path| is_captured_library(path)));
    // The ids must not depend on how, or in what order, the plugins became known.
    plugins.sort_by_cached_key(|path| (path.canonicalize().ok(), path.clone()));
    plugins.iter().try_for_each(|path| loader.load_plugin(path))
}

fn given() -> Result<Vec<PathBuf>> {
    let mut plugins = Vec::new();
    let list = env::var_os(VARIABLE).unwrap_or_default();
    for path in env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()) {
        let files = match fs::read_dir(&path) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path.clone()],
        };
        let before = plugins.len();
        plugins.extend(files.into_iter().filter(|file| is_captured_library(file)));
        ensure!(
            plugins.len() > before,
            "{VARIABLE} names {}, which is no shared library linked with asiago-cc, nor a folder with one",
            path.display()
        );
    }
    Ok(plugins)
}

/// What a program loads may well depend on the working folder.
fn list_of(program: Digest) -> Result<PathBuf> {
    let folder = env::current_dir().unwrap_or_default();
    Ok(Cache::open()?.path(&format!("plugins-{}", Digest::of(&(program, folder.as_os_str().as_bytes())))))
}

fn seen(program: Digest) -> Vec<PathBuf> {
    let list = list_of(program).and_then(|list| Ok(fs::read(list)?)).unwrap_or_default();
    list.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into()).collect()
}

/// Has every later [`load`] for this program include the plugin.
pub(crate) fn remember(program: Digest, plugin: &Path) -> Result<()> {
    let list = list_of(program)?;
    let entry = [plugin.as_os_str().as_bytes(), b"\0"].concat();
    File::options()
        .create(true)
        .append(true)
        .open(&list)
        .and_then(|mut file| file.write_all(&entry))
        .with_context(|| format!("cannot write {}", list.display()))
}
