//! The capture: what `asiago-cc` stores in the files that it makes.
//!
//! A section is a row of frames, so that a linker joins the captures of its inputs by doing what it
//! always does. A frame is:
//!
//! | bytes | |
//! |---|---|
//! | 6 | `ASIAGO` |
//! | 2 | version, little-endian |
//! | 8 | length of the record |
//! | 16 | digest of the record |
//! | … | a [`Record`] in postcard's encoding, its code deflated |

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::Digest;

/// Holds the frames of compiled files. It is not loaded at run time.
pub const CODE_SECTION: &str = ".asiago";
/// Added to an executable or a library after the link. Its [`Link`] stands where the code section's frames belong.
pub const LINK_SECTION: &str = ".asiago.link";

const MAGIC: &[u8; 6] = b"ASIAGO";
const VERSION: u16 = 4;
/// No object or bitcode file is this large; a damaged frame may claim to be.
const LARGEST_CODE: usize = 2 << 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Unit(Packed<Unit>),
    Object(Packed<Object>),
    Link(Link),
    /// A shared library that an executable needs.
    Library(Box<Library>),
}

/// Compressed code, with what can be known about it without unpacking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Packed<T> {
    pub about: T,
    /// Of the unpacked code.
    pub digest: Digest,
    #[serde(with = "bytes")]
    deflated: Vec<u8>,
}

/// A translation unit as unoptimized bitcode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    pub source: String,
    pub level: Level,
    pub role: Role,
    pub defines_malloc: bool,
    pub uses_cxx_library: bool,
    pub tests_memory_sanitizer: bool,
    /// Those that its flags ask for, and that no variant has.
    pub missing_sanitizers: Vec<String>,
    /// What its `-fsanitize=` flags name, and no later flag takes back.
    pub sanitizers: Vec<String>,
    /// UBSan's checks that its variants are to lack. A file that `asiago-cc` made lists none.
    pub dropped_checks: Vec<String>,
}

/// The optimization that the user asked for, which decides what accesses are left for a sanitizer to check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    #[default]
    O0,
    O1,
    /// Or higher.
    O2,
    Os,
    Oz,
}

/// The part that a unit or an object plays in taking the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub defines_main: bool,
    pub defines_harness: bool,
    pub hooks: Vec<Hook>,
}

pub const HARNESS: &str = "LLVMFuzzerTestOneInput";

impl Role {
    /// Takes the names of the global symbols.
    pub fn of(defined: &[String], undefined: &[String]) -> Self {
        Self {
            defines_main: defined.iter().any(|name| name == "main"),
            defines_harness: defined.iter().any(|name| name == HARNESS),
            hooks: undefined.iter().filter_map(|name| Hook::named(name)).collect(),
        }
    }
}

/// A call by which a `main` hands itself over to a fuzzer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hook {
    RunDriver,
    AflInit,
    AflLoop,
    AflInput,
}

impl Hook {
    pub fn named(symbol: &str) -> Option<Self> {
        match symbol {
            "LLVMFuzzerRunDriver" => Some(Self::RunDriver),
            "__asiago_afl_init" => Some(Self::AflInit),
            "__asiago_afl_loop" => Some(Self::AflLoop),
            "__asiago_afl_input" => Some(Self::AflInput),
            _ => None,
        }
    }
}

/// Machine code that goes into every variant as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// Of its source, its file or its archive.
    pub name: String,
    /// An archive member, linked only if something needs it.
    pub lazy: bool,
    pub role: Role,
    /// Why a C or C++ file is here and not a unit.
    pub capture_error: Option<String>,
}

/// What the link needs beyond units and objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// Whether it was linked as C++.
    pub cxx: bool,
    pub libcxx: bool,
    /// Whether a version script hides every symbol that it does not name.
    pub hides_unnamed: bool,
    /// Options for clang that say where its libraries are.
    pub driver_flags: Vec<String>,
    pub inputs: Vec<LinkInput>,
    /// The [`symbol_hash`] of each global symbol in the user's executable, sorted.
    pub symbols: Vec<u32>,
}

impl Link {
    /// By itself, or through libltdl or GModule.
    pub fn loads_plugins(&self) -> bool {
        "dlopen lt_dlopen lt_dlopenext lt_dlopenadvise g_module_open g_module_open_full"
            .split(' ')
            .any(|name| self.has_symbol(name))
    }

    /// Whether the linked file defines or uses it.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.symbols.binary_search(&symbol_hash(name.as_bytes())).is_ok()
    }
}

pub fn symbol_hash(name: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name) as u32
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LinkInput {
    /// What follows `-l`, for a library that the linker finds by itself.
    Named(String),
    /// A shared library, a linker script, or an archive of the system.
    File {
        #[serde(with = "crate::path_bytes")]
        path: PathBuf,
        captured: bool,
    },
    /// A folder to load libraries from. It may start with `$ORIGIN`.
    RunPath(String),
    /// An option for the linker.
    Flag(String),
    /// The text of a linker script that `-T` named.
    Script(String),
}

/// Everything that the variants of one program are made from, in link order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    pub units: Vec<Packed<Unit>>,
    pub objects: Vec<Packed<Object>>,
    pub link: Link,
    /// The executable and then its libraries. Empty if it has none and does not call `dlopen`.
    pub modules: Vec<Module>,
}

/// A shared library that `asiago-cc` linked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Library {
    /// As its users ask for it.
    pub name: String,
    #[serde(with = "crate::path_bytes")]
    pub path: PathBuf,
    pub dynamic: Dynamic,
    pub capture: Capture,
}

/// What a linked file tells the dynamic loader.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dynamic {
    pub is_library: bool,
    pub soname: Option<String>,
    pub needs: Vec<String>,
    pub run_paths: Vec<String>,
    /// Sorted.
    pub exports: Vec<String>,
}

/// The part of a [`Capture`] that the user's build linked into one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// The file and the names that `dlopen` knows it by.
    #[serde(with = "crate::path_bytes")]
    pub path: PathBuf,
    pub names: Vec<String>,
    /// Whether it is there only once `dlopen` has asked for it.
    pub is_plugin: bool,
    /// Other modules, by index.
    pub needs: Vec<usize>,
    /// Sorted.
    pub exports: Vec<String>,
    /// The symbols that `--wrap` named.
    pub wraps: Vec<String>,
    /// Whether it uses its own definitions even where an earlier module has others.
    pub keeps_functions: bool,
    pub keeps_data: bool,
    /// As in its [`Link`].
    pub hides_unnamed: bool,
    pub units: Range<usize>,
    pub objects: Range<usize>,
}

impl<T> Packed<T> {
    pub fn new(about: T, code: &[u8]) -> Self {
        // The fastest level: this runs in every compile of the user's build.
        let deflated = miniz_oxide::deflate::compress_to_vec(code, 1);
        Self { about, digest: Digest::of_bytes(code), deflated }
    }

    pub fn unpack(&self) -> Result<Vec<u8>> {
        let code = miniz_oxide::inflate::decompress_to_vec_with_limit(&self.deflated, LARGEST_CODE)
            .map_err(|error| anyhow!("the captured code is damaged: {error}"))?;
        ensure!(Digest::of_bytes(&code) == self.digest, "the captured code is damaged");
        Ok(code)
    }

    pub fn packed_len(&self) -> usize {
        self.deflated.len()
    }
}

/// The contents of a section that holds these records.
pub fn write(records: &[Record]) -> Result<Vec<u8>> {
    let mut section = Vec::new();
    for record in records {
        let body = postcard::to_stdvec(record).context("a library's path is not valid UTF-8")?;
        section.extend(MAGIC);
        section.extend(VERSION.to_le_bytes());
        section.extend((body.len() as u64).to_le_bytes());
        section.extend(Digest::of_bytes(&body).0);
        section.extend(body);
    }
    Ok(section)
}

/// The records in a section. Zeros between frames are a linker's padding.
pub fn read(mut section: &[u8]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        section = &section[start..];
        ensure!(take(&mut section)? == *MAGIC, "a frame does not start where it should");
        let version = u16::from_le_bytes(take(&mut section)?);
        ensure!(version == VERSION, "it is in format {version}, and this asiago reads format {VERSION}");
        let length = u64::from_le_bytes(take(&mut section)?);
        let digest = Digest(take(&mut section)?);
        let (body, rest) = usize::try_from(length)
            .ok()
            .and_then(|length| section.split_at_checked(length))
            .context("a frame is cut short")?;
        ensure!(Digest::of_bytes(body) == digest, "a frame does not match its checksum");
        records.push(postcard::from_bytes(body).context("a frame is malformed")?);
        section = rest;
    }
    Ok(records)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk().context("a frame is cut short")?;
    *bytes = rest;
    Ok(*head)
}

impl Capture {
    /// Joins the records of a linked file's two sections, but for the libraries that it carries.
    pub fn assemble(mut code: Vec<Record>, linked: Vec<Record>) -> Result<Self> {
        let mut ordered = Vec::new();
        for record in linked {
            if matches!(record, Record::Link(_)) {
                ordered.append(&mut code);
            }
            ordered.push(record);
        }
        let (mut units, mut objects, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for record in ordered {
            match record {
                Record::Unit(unit) => units.push(unit),
                Record::Object(object) => objects.push(object),
                Record::Link(link) => links.push(link),
                Record::Library(_) => {}
            }
        }
        let Ok([link]) = <[Link; 1]>::try_from(links) else { bail!("it does not record exactly one link") };
        Ok(Self { units, objects, link, modules: Vec::new() })
    }
}

/// Serde's default for `Vec<u8>` goes byte by byte, which is slow for megabytes.
mod bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        <&[u8]>::deserialize(deserializer).map(<[u8]>::to_vec)
    }
}
