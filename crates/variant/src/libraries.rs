//! Finds the shared libraries that `asiago-cc` built for a program, and joins their captures to its own.
//!
//! A library is read from its file, since it may have been rebuilt alone. The copy that the executable
//! carries serves when that file is gone.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::image::{self, is_captured_library};
use crate::section::{Capture, Dynamic, Library, Link, LinkInput, Module, Record};

/// The records for an executable to carry, which was just linked in this way.
pub fn to_carry(executable: &Path, link: &Link) -> Result<Vec<Record>> {
    let capture = Capture { units: Vec::new(), objects: Vec::new(), link: link.clone(), modules: Vec::new() };
    let mut loader = Loader::new(executable, capture, Vec::new())?;
    loader.prefers_link = true;
    loader.load_needed()?;
    Ok(loader.loaded.into_iter().skip(1).map(|library| Record::Library(Box::new(library))).collect())
}

/// Does on paper what the dynamic loader does.
pub(crate) struct Loader {
    /// The executable, and then its libraries in the order in which symbols are looked up.
    loaded: Vec<Library>,
    /// For those of `loaded` whose needs were looked for.
    modules: Vec<Module>,
    carried: Vec<Library>,
    /// Libtool gives a program the run path that it will have when installed, where an old library may lie.
    prefers_link: bool,
}

impl Loader {
    pub fn new(path: &Path, capture: Capture, carried: Vec<Library>) -> Result<Self> {
        let executable =
            Library { name: String::new(), path: path.into(), dynamic: image::dynamic(path)?, capture };
        let prefers_link = path.parent().is_some_and(|folder| folder.ends_with(".libs"));
        Ok(Self { loaded: vec![executable], modules: Vec::new(), carried, prefers_link })
    }

    /// Breadth first.
    pub fn load_needed(&mut self) -> Result<()> {
        let is_plugin = !self.modules.is_empty();
        while self.modules.len() < self.loaded.len() {
            let (user, mut needs) = (self.modules.len(), Vec::new());
            for name in self.loaded[user].dynamic.needs.clone() {
                needs.extend(self.load(user, &name)?);
            }
            let Library { name, dynamic, .. } = &self.loaded[user];
            let names = [name].into_iter().chain(&dynamic.soname).filter(|name| !name.is_empty());
            self.modules.push(Module {
                names: names.cloned().collect(),
                needs,
                is_plugin,
                ..Module::default()
            });
        }
        Ok(())
    }

    fn load(&mut self, user: usize, name: &str) -> Result<Option<usize>> {
        if let Some(index) = self.loaded.iter().position(|library| library.name == name) {
            return Ok(Some(index));
        }
        if let Some(path) = self.find(user, name) {
            return self.load_file(&path, name).map(Some);
        }
        let Some(index) = self.carried.iter().position(|library| library.name == name) else {
            return Ok(None);
        };
        self.loaded.push(self.carried.swap_remove(index));
        Ok(Some(self.loaded.len() - 1))
    }

    fn load_file(&mut self, path: &Path, name: &str) -> Result<usize> {
        let file = path.canonicalize()?;
        if let Some(index) = self.loaded.iter().position(|library| library.path == file) {
            return Ok(index);
        }
        self.loaded.push(image::library(path, name)?);
        Ok(self.loaded.len() - 1)
    }

    pub fn load_plugin(&mut self, path: &Path) -> Result<()> {
        let name = file_name(path);
        let index = self.load_file(path, &name)?;
        self.load_needed()?;
        if !self.modules[index].names.contains(&name) {
            self.modules[index].names.push(name);
        }
        Ok(())
    }

    /// The captured library that module `user` means by this name.
    pub fn find(&self, user: usize, name: &str) -> Option<PathBuf> {
        let users = [&self.loaded[user], &self.loaded[0]];
        let loaded = self.loader_paths(user, name);
        let mut linked = Vec::new();
        for input in users.into_iter().flat_map(|user| &user.capture.link.inputs) {
            if let LinkInput::File { path, captured: true } = input {
                let has_soname = || image::dynamic(path).is_ok_and(|it| it.soname.as_deref() == Some(name));
                let is_it = path.ends_with(name.trim_start_matches("./")) || has_soname();
                linked.push(if is_it { path.clone() } else { path.with_file_name(name) });
            }
        }
        let (first, second) = if self.prefers_link { (linked, loaded) } else { (loaded, linked) };
        first.into_iter().chain(second).find(|path| is_captured_library(path))
    }

    /// Where the dynamic loader would look, but for the system's folders.
    fn loader_paths(&self, user: usize, name: &str) -> Vec<PathBuf> {
        if name.contains('/') {
            return vec![with_origin(name, &self.loaded[user].path).into()];
        }
        let mut folders: Vec<_> = env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
        for Library { path, dynamic, .. } in [&self.loaded[user], &self.loaded[0]] {
            folders.extend(dynamic.run_paths.iter().map(|folder| with_origin(folder, path).into()));
        }
        folders.into_iter().map(|folder| folder.join(name)).collect()
    }

    pub fn calls_dlopen(&self) -> bool {
        self.loaded.iter().any(|library| library.capture.link.loads_plugins())
    }

    /// The files of the modules that were not taken from the executable.
    pub fn files(&self) -> Vec<(usize, PathBuf)> {
        let paths = self.loaded.iter().map(|library| library.path.clone());
        paths.enumerate().filter(|(_, path)| path.is_file()).collect()
    }

    /// A variant lives in the cache, but must load the other libraries that lie beside the program.
    pub fn locate_others(&mut self) {
        for index in 0..self.loaded.len() {
            let (own, mut inputs) =
                (&self.loaded[index].path, self.loaded[index].capture.link.inputs.clone());
            for input in &mut inputs {
                match input {
                    LinkInput::RunPath(folder) => *folder = with_origin(folder, own),
                    LinkInput::File { path, captured: false } if !path.exists() => {
                        let moved = self.loader_paths(index, &file_name(path)).into_iter();
                        *path = moved
                            .filter(|path| path.is_file())
                            .chain([path.clone()])
                            .next()
                            .unwrap_or_default();
                    }
                    _ => {}
                }
            }
            self.loaded[index].capture.link.inputs = inputs;
        }
    }

    /// All modules as one program.
    pub fn join(&self) -> Capture {
        let calls_dlopen = self.calls_dlopen();
        if self.loaded.len() == 1 && !calls_dlopen {
            let mut alone = self.loaded[0].capture.clone();
            alone.link.inputs.retain(|input| !is_joined(input));
            return alone;
        }
        let mut joined =
            Capture { units: Vec::new(), objects: Vec::new(), link: Link::default(), modules: Vec::new() };
        for (index, (library, module)) in self.loaded.iter().zip(&self.modules).enumerate() {
            let (Capture { units, objects, link, .. }, Dynamic { exports, .. }) =
                (&library.capture, &library.dynamic);
            let mut module = Module {
                // Only `dlopen` asks for it, and the variants of a program that was moved are the same.
                path: if calls_dlopen && index > 0 { library.path.clone() } else { PathBuf::new() },
                exports: exports.clone(),
                hides_unnamed: link.hides_unnamed,
                units: joined.units.len()..joined.units.len() + units.len(),
                objects: joined.objects.len()..joined.objects.len() + objects.len(),
                ..module.clone()
            };
            joined.units.extend_from_slice(units);
            joined.objects.extend_from_slice(objects);
            join_link(&mut joined.link, link, &mut module);
            joined.modules.push(module);
        }
        joined.link.symbols.sort_unstable();
        joined.link.symbols.dedup();
        joined
    }
}

fn join_link(joined: &mut Link, link: &Link, module: &mut Module) {
    joined.cxx |= link.cxx;
    joined.libcxx |= link.libcxx;
    if joined.driver_flags != link.driver_flags {
        joined.driver_flags.extend_from_slice(&link.driver_flags);
    }
    // What a plugin leaves undefined need not exist until it is called.
    joined.symbols.extend(link.symbols.iter().filter(|_| !module.is_plugin));
    joined.inputs.push(LinkInput::Flag("--no-as-needed".into()));
    for input in link.inputs.iter().filter(|input| !is_joined(input)) {
        match input {
            LinkInput::Flag(flag) => match flag.strip_prefix("--wrap=") {
                Some(symbol) => module.wraps.push(symbol.into()),
                None if flag == "-Bsymbolic" => (module.keeps_functions, module.keeps_data) = (true, true),
                None if flag == "-Bsymbolic-functions" => module.keeps_functions = true,
                None => joined.inputs.push(input.clone()),
            },
            _ if joined.inputs.contains(input) => {}
            _ => joined.inputs.push(input.clone()),
        }
    }
}

/// Such a library is a module, or else the linker found that the program does not need it.
fn is_joined(input: &LinkInput) -> bool {
    matches!(input, LinkInput::File { path, captured: true } if !path.exists() || is_captured_library(path))
}

fn with_origin(text: &str, file: &Path) -> String {
    let origin = file.parent().unwrap_or(file).to_string_lossy();
    text.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
