//! A program built with `asiago-cc`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use asiago_program::{Program, Sanitizer};
use object::{Architecture, Object, ObjectKind, ObjectSection, ReadCache};

use crate::cache::Cache;
use crate::libraries::Loader;
use crate::request::{self, Product, Progress};
use crate::section::{self, CODE_SECTION, Capture, LINK_SECTION, Library, LinkInput, Module, Record};
use crate::{Digest, Entry, Fact, NamedPaths, Variant, facts, image, is_captured_library, plugins};

/// It holds the whole capture, so it stays good when the file is rebuilt or removed. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Captured {
    pub(crate) path: PathBuf,
    pub(crate) invoked_as: PathBuf,
    pub(crate) name: String,
    id: Digest,
    id_without_plugins: Digest,
    capture: Arc<Capture>,
    injecting: OnceLock<Box<Self>>,
    /// None for the user's.
    cache: Option<Cache>,
    /// If it is in a bundle, which has all that can be derived.
    pub(crate) bundle: Option<crate::Bundle>,
}

const REBUILD: &str = "build it with CC=asiago-cc and CXX=asiago-c++";

impl Captured {
    /// Reads an executable, or the one behind a libtool wrapper script.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let path = behind_libtool_script(path).unwrap_or_else(|| path.to_owned());
        let (capture, carried) = read_capture(&path)?;
        let invoked_as = std::path::absolute(&path)?;
        let path = fs::canonicalize(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut loader = Loader::new(&path, capture, carried)?;
        loader.load_needed()?;
        let mut id = identify(&loader.join());
        let id_without_plugins = id;
        if loader.calls_dlopen() {
            plugins::load(&mut loader, id)?;
            id = identify(&loader.join());
        }
        loader.locate_others();
        let capture = loader.join();
        check_has_units(&capture, &path)?;
        Ok(Self {
            path,
            invoked_as,
            name,
            id,
            id_without_plugins,
            capture: Arc::new(capture),
            injecting: OnceLock::new(),
            cache: None,
            bundle: None,
        })
    }

    /// What the program expects as `argv[0]`: its path, with any symbolic link left as it is.
    pub fn invoked_as(&self) -> &Path {
        &self.invoked_as
    }

    /// Whether the user's executable defines or uses it.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.capture.link.has_symbol(name)
    }

    /// Whether its variants with MSan fill uninitialized memory with a pattern.
    pub fn needs_fill(&self) -> bool {
        self.capture.needs_fill()
    }

    pub fn is_bundled(&self) -> bool {
        self.bundle.is_some()
    }

    pub fn calls_dlopen(&self) -> bool {
        self.capture.link.loads_plugins()
    }

    /// Takes note of a file that a variant loaded. True if `asiago-cc` built it and the variants lack it;
    /// those of [`reopen`](Self::reopen) then have it.
    pub fn note_plugin(&self, path: &Path) -> Result<bool> {
        let is_it = |module: &Module| {
            module.names.iter().any(|name| path.ends_with(name))
                && path.canonicalize().is_ok_and(|file| file == module.path)
        };
        let is_new =
            self.bundle.is_none() && is_captured_library(path) && !self.capture.modules.iter().any(is_it);
        if is_new {
            plugins::remember(self.id_without_plugins, path)?;
        }
        Ok(is_new)
    }

    pub fn has_more_plugins_than(&self, other: &Self) -> bool {
        let names = |program: &Self| program.capture.modules.iter().map(|it| it.names.len()).sum::<usize>();
        names(self) > names(other)
    }

    pub fn reopen(&self) -> Result<Self> {
        Ok(Self { name: self.name.clone(), cache: self.cache.clone(), ..Self::open(&self.invoked_as)? })
    }

    /// Whether the `-fsanitize=` flags of any unit ask for it, or for one of its checks.
    pub fn asks_for(&self, sanitizer: Sanitizer) -> bool {
        self.capture.units.iter().any(|unit| unit.about.asks_for(sanitizer))
    }

    /// With only those of UBSan's checks that each unit's flags ask for, if the build asks for any.
    pub fn with_checks_as_built(self) -> Self {
        if !self.asks_for(Sanitizer::Undefined) {
            return self;
        }
        let mut capture = Capture::clone(&self.capture);
        for unit in &mut capture.units {
            unit.about.dropped_checks = unit.about.checks_not_asked_for();
        }
        let dropped: Vec<_> = capture.units.iter().map(|unit| &unit.about.dropped_checks).collect();
        Self { id: Digest::of(&(self.id, dropped)), capture: Arc::new(capture), ..self }
    }

    /// The same program, with variants in which an allocation can be made to fail. They differ only in their link.
    pub fn injecting(&self) -> Result<&Self> {
        ensure!(
            !self.is_bundled(),
            "a bundle has no variants for --inject; name the program that it was made from"
        );
        for function in asiago_abi::INJECTED_FUNCTIONS {
            ensure!(
                !self.has_symbol(&format!("__wrap_{function}")),
                "{} wraps {function} itself, and so --inject cannot; link it without --wrap={function}",
                self.name
            );
        }
        Ok(self.injecting.get_or_init(|| {
            let mut capture = Capture::clone(&self.capture);
            let flags = asiago_abi::INJECTED_FUNCTIONS.map(|function| format!("--wrap={function}"));
            let flags = flags.into_iter().chain(["--defsym=__asiago_injects=1".into()]);
            capture.link.inputs.extend(flags.map(LinkInput::Flag));
            Box::new(Self { capture: Arc::new(capture), ..self.clone() })
        }))
    }

    /// Keeps what is derived in another cache than the user's.
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// The executable that `asiago-cc` made, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What to call the program in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Programs with the same id have the same code, and so the same block and edge ids.
    pub fn id(&self) -> Digest {
        self.id
    }

    pub fn entry(&self) -> Entry {
        self.capture.entry()
    }

    pub fn calls(&self, hook: section::Hook) -> bool {
        self.capture.calls(hook)
    }

    pub fn named_paths(&self) -> NamedPaths {
        NamedPaths::read(&self.path)
    }

    pub fn facts(&self) -> Vec<Fact> {
        facts::facts(&self.capture)
    }

    /// The executable of each variant, in the order given. They stay in the cache while this process lives.
    ///
    /// `progress` is called only if there is work to do. Asking for several variants in one call uses
    /// the cores better than asking for them in turn.
    pub fn derive(&self, variants: &[Variant], progress: &mut dyn FnMut(Progress)) -> Result<Vec<PathBuf>> {
        self.obtain(&variants.iter().map(|&variant| executable(variant)).collect::<Vec<_>>(), progress)
    }

    /// The program's graph, with the targets of these sanitizers.
    pub fn program(&self, sanitizers: &[Sanitizer]) -> Result<Program> {
        Ok(self.prepare(&[], sanitizers, &mut |_| {})?.1)
    }

    /// [`derive`](Self::derive) and [`program`](Self::program) at once, sharing the cores and the progress.
    pub fn prepare(
        &self,
        variants: &[Variant],
        sanitizers: &[Sanitizer],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Vec<PathBuf>, Program)> {
        let mut sanitizers = sanitizers.to_vec();
        sanitizers.sort();
        sanitizers.dedup();
        let mut products = vec![Product::Description(sanitizers)];
        products.extend(variants.iter().map(|&variant| executable(variant)));
        let mut paths = self.obtain(&products, progress)?;
        let description = paths.remove(0);
        let program = postcard::from_bytes(&fs::read(&description)?)
            .with_context(|| format!("{} is damaged; delete it", description.display()))?;
        Ok((paths, program))
    }

    pub(crate) fn obtain(
        &self,
        products: &[Product],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<PathBuf>> {
        if let Some(bundle) = &self.bundle {
            return products.iter().map(|product| bundle.find(product)).collect();
        }
        let cache = self.cache.clone().map_or_else(Cache::open, Ok)?;
        request::obtain(&cache, &self.capture, self.id, products, progress)
            .with_context(|| format!("cannot prepare {} for fuzzing", self.name))
    }
}

fn executable(variant: Variant) -> Product {
    Product::Executable(variant.canonical())
}

/// With the libraries that the executable carries.
fn read_capture(path: &Path) -> Result<(Capture, Vec<Library>)> {
    let shown = path.display();
    let metadata = fs::metadata(path).with_context(|| format!("cannot read the program {shown}"))?;
    ensure!(metadata.is_file(), "{shown} is not a file; name an executable built with asiago-cc");
    let file = ReadCache::new(File::open(path).with_context(|| format!("cannot read the program {shown}"))?);
    let Ok(elf) = object::File::parse(&file) else {
        bail!("{shown} is not an ELF executable; name an executable built with asiago-cc");
    };
    ensure!(
        elf.architecture() == Architecture::X86_64,
        "{shown} is not for x86-64, which is all that asiago runs"
    );
    let records = |name: &str| -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for found in elf.sections().filter(|section| section.name() == Ok(name)) {
            records.extend(section::read(found.data()?)?);
        }
        Ok(records)
    };
    let unreadable = || format!("cannot read what asiago-cc captured in {shown}; rebuild it from clean");
    let code = records(CODE_SECTION).with_context(unreadable)?;
    let linked = records(LINK_SECTION).with_context(unreadable)?;

    ensure!(
        !image::dynamic(path)?.is_library,
        "{shown} is a shared library; name a program that uses it, or link one with a harness"
    );
    if linked.is_empty() {
        ensure!(elf.kind() != ObjectKind::Relocatable, "{shown} is an object file; link it with asiago-cc");
        ensure!(
            code.is_empty(),
            "{shown} was compiled with asiago-cc but not linked with it; link it with asiago-cc too"
        );
        ensure!(
            elf.symbol_table().is_some(),
            "{shown} was not built with asiago-cc, or was stripped of its {CODE_SECTION} sections; \
             {REBUILD}, and do not strip it"
        );
        bail!("{shown} was not built with asiago-cc; {REBUILD}");
    }
    let (carried, linked): (Vec<_>, _) = linked.into_iter().partition(|it| matches!(it, Record::Library(_)));
    let carried = carried.into_iter().filter_map(|record| match record {
        Record::Library(library) => Some(*library),
        _ => None,
    });
    Ok((Capture::assemble(code, linked).with_context(unreadable)?, carried.collect()))
}

fn check_has_units(capture: &Capture, path: &Path) -> Result<()> {
    let shown = path.display();
    if capture.units.is_empty() {
        let failed = capture.objects.iter().find_map(|object| object.about.capture_error.as_ref());
        match failed {
            Some(reason) => bail!("{shown} does not compile with the sanitizers on: {reason}"),
            None => bail!(
                "{shown} was linked with asiago-cc, but none of its code was compiled with it from C or C++ to an \
                 object, or a later tool dropped the {CODE_SECTION} sections; {REBUILD}"
            ),
        }
    }
    Ok(())
}

fn identify(capture: &Capture) -> Digest {
    let units: Vec<_> = capture.units.iter().map(|unit| (unit.digest, unit.about.level)).collect();
    let objects: Vec<_> = capture.objects.iter().map(|object| object.digest).collect();
    Digest::of(&(units, objects, &capture.link))
}

/// Libtool leaves a script in the program's place, and names the real one in its first lines.
fn behind_libtool_script(path: &Path) -> Option<PathBuf> {
    let mut head = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(1024).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(head.strip_prefix(b"#!")?).into_owned();
    let real = head.split_once(" - temporary wrapper script for ")?.1.lines().next()?;
    Some(path.with_file_name(real.trim()))
}
