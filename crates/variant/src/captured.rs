//! A program built with `asiago-cc`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use asiago_program::{Program, Sanitizer};
use object::{Architecture, Object, ObjectKind, ObjectSection, ReadCache};

use crate::cache::Cache;
use crate::request::{self, Product, Progress};
use crate::section::{self, CODE_SECTION, Capture, LINK_SECTION, LinkInput, Record};
use crate::{Digest, Fact, Variant, facts};

/// How a program takes its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// It defines `LLVMFuzzerTestOneInput`, and no `main`; or its `main` calls `LLVMFuzzerRunDriver`.
    Harness,
    Main,
}

/// It holds the whole capture, so it stays good when the file is rebuilt or removed. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Captured {
    pub(crate) path: PathBuf,
    pub(crate) name: String,
    id: Digest,
    capture: Arc<Capture>,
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
        let mut capture = read_capture(&path)?;
        let path = fs::canonicalize(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let units: Vec<_> = capture.units.iter().map(|unit| (unit.digest, unit.about.optimized)).collect();
        let objects: Vec<_> = capture.objects.iter().map(|object| object.digest).collect();
        let id = Digest::of(&(units, objects, &capture.link));

        // A variant lives in the cache, but must load the libraries that lie beside the program.
        let origin = path.parent().unwrap_or(&path).to_string_lossy();
        for input in &mut capture.link.inputs {
            if let LinkInput::RunPath(folder) = input {
                *folder = folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            }
        }
        Ok(Self { path, name, id, capture: Arc::new(capture), cache: None, bundle: None })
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
        let units = || self.capture.units.iter().map(|unit| &unit.about);
        let is_harness = match units().any(|unit| unit.defines_main) {
            true => self.calls(section::Hook::RunDriver),
            false => units().any(|unit| unit.defines_harness),
        };
        if is_harness { Entry::Harness } else { Entry::Main }
    }

    pub fn calls(&self, hook: section::Hook) -> bool {
        self.capture.units.iter().any(|unit| unit.about.hooks.contains(&hook))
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

fn read_capture(path: &Path) -> Result<Capture> {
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

    if linked.is_empty() {
        ensure!(elf.kind() != ObjectKind::Relocatable, "{shown} is an object file; link it with asiago-cc");
        ensure!(
            elf.kind() == ObjectKind::Executable
                || elf.section_by_name(".interp").is_some()
                || code.is_empty(),
            "{shown} is a shared library; link its objects and a harness into an executable with asiago-cc"
        );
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
    let capture = Capture::assemble(code, linked).with_context(unreadable)?;
    if capture.units.is_empty() {
        let failed = capture.objects.iter().find_map(|object| object.about.capture_error.as_ref());
        match failed {
            Some(reason) => bail!("{shown} does not compile with the sanitizers on: {reason}"),
            None => bail!(
                "{shown} was linked with asiago-cc, but none of its code was compiled with it; {REBUILD}"
            ),
        }
    }
    Ok(capture)
}

/// Libtool leaves a script in the program's place, and names the real one in its first lines.
fn behind_libtool_script(path: &Path) -> Option<PathBuf> {
    let mut head = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(1024).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(head.strip_prefix(b"#!")?).into_owned();
    let real = head.split_once(" - temporary wrapper script for ")?.1.lines().next()?;
    Some(path.with_file_name(real.trim()))
}
