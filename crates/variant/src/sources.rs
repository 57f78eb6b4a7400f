//! Builds a program for a user who names source files instead.

use std::ffi::OsString;
use std::num::NonZero;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};

use crate::cache::Cache;
use crate::{Captured, Digest, tools};

const CXX_EXTENSIONS: [&str; 6] = ["cc", "cpp", "cxx", "c++", "cp", "C"];

/// Whether the name is that of a C, C++ or assembly file.
pub fn is_source(path: &Path) -> bool {
    has_extension(path, &["c", "s", "S"]) || has_extension(path, &CXX_EXTENSIONS)
}

/// Compiles and links the files into a program in the cache. Objects and libraries may be among them.
///
/// Flags come from the variables that `make` reads. Unless they ask for optimization there is none, so the
/// variants keep every bug that the sources have.
pub fn compile(files: &[PathBuf]) -> Result<Captured> {
    let first = files.first().context("there are no files to compile")?;
    for file in files {
        fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let (cache, compiler) = (Cache::open()?, tools::compiler()?);
    let scratch = cache.scratch()?;
    let (c_flags, cxx_flags) = (flags(&["CPPFLAGS", "CFLAGS"])?, flags(&["CPPFLAGS", "CXXFLAGS"])?);

    let to_object = |index: usize| -> Result<PathBuf> {
        let file = &files[index];
        if !is_source(file) {
            return Ok(file.clone());
        }
        let object = scratch.path().join(format!("{index}.o"));
        let flags = if has_extension(file, &CXX_EXTENSIONS) { &cxx_flags } else { &c_flags };
        run(Command::new(&compiler).args(["-g", "-c"]).args(flags).arg(file).arg("-o").arg(&object))
            .map_err(|error| cache.explain(error))
            .with_context(|| format!("cannot compile {}", file.display()))?;
        Ok(object)
    };
    let mut objects = Vec::new();
    let indices: Vec<_> = (0..files.len()).collect();
    for batch in indices.chunks(thread::available_parallelism().map_or(1, NonZero::get)) {
        objects.extend(thread::scope(|scope| {
            let jobs: Vec<_> = batch.iter().map(|&index| scope.spawn(move || to_object(index))).collect();
            jobs.into_iter().map(|job| job.join().expect("it does not panic")).collect::<Result<Vec<_>>>()
        })?);
    }

    let program = scratch.path().join("program");
    let mut link = Command::new(&compiler);
    let link_flags = flags(&["LDFLAGS", "LDLIBS"])?;
    // Such flags as `-fsanitize=`, `-stdlib=` and `-fopenmp` matter to the link too.
    link.arg("-Qunused-arguments");
    if files.iter().any(|file| has_extension(file, &CXX_EXTENSIONS)) {
        link.arg("--driver-mode=g++").args(for_link(&cxx_flags));
    } else {
        link.args(for_link(&c_flags));
    }
    if !objects.iter().any(|object| defines(object, "main")) {
        ensure!(
            !files.iter().all(|file| is_source(file))
                || link_flags.iter().any(|flag| !flag.as_encoded_bytes().starts_with(b"-")
                    || flag.as_encoded_bytes().starts_with(b"-l"))
                || objects.iter().any(|object| defines(object, "LLVMFuzzerTestOneInput")),
            "none of the files defines main or LLVMFuzzerTestOneInput (in C++ it must be extern \"C\"); \
             add the file that does"
        );
        link.arg("-fsanitize=fuzzer");
    }
    // A library must follow the objects that need it.
    link.args(&objects).args(&link_flags);
    if objects.iter().any(|object| has_symbol(object, "LLVMFuzzerRunDriver", false)) {
        let query = "-print-file-name=libclang_rt.fuzzer_no_main-x86_64.a";
        let library = Command::new(&compiler).arg(query).output().context("cannot run asiago-cc")?.stdout;
        link.args([String::from_utf8_lossy(&library).trim(), "-lstdc++"]);
    }
    run(link.args(["-lm", "-o"]).arg(&program))
        .map_err(|error| cache.explain(error))
        .context("cannot link the program")?;

    let mut captured = Captured::open(&program)?;
    let name = format!("compiled-{}", Digest::of_bytes(&fs::read(&program)?));
    cache.store_pinned(&name, &program)?;
    captured.path = cache.path(&name);
    captured.invoked_as = cache.path(&name);
    captured.name = first.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(captured)
}

/// The words of these variables, split as a shell would.
fn flags(variables: &[&str]) -> Result<Vec<OsString>> {
    let mut flags = Vec::new();
    for name in variables {
        let words = shlex::bytes::split(&env::var_os(name).unwrap_or_default().into_vec())
            .with_context(|| format!("{name} ends within a quote or after a backslash; mend or unset it"))?;
        flags.extend(words.into_iter().map(OsString::from_vec));
    }
    Ok(flags)
}

/// With a `-x` in force, clang would take the objects for sources.
fn for_link(flags: &[OsString]) -> impl Iterator<Item = OsString> {
    flags.iter().cloned().chain(["-xnone".into()])
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

fn defines(object: &Path, name: &str) -> bool {
    has_symbol(object, name, true)
}

fn has_symbol(object: &Path, name: &str, is_defined: bool) -> bool {
    let bytes = fs::read(object).unwrap_or_default();
    object::File::parse(&*bytes).is_ok_and(|file| {
        file.symbols().any(|symbol| {
            symbol.is_global() && symbol.is_definition() == is_defined && symbol.name() == Ok(name)
        })
    })
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).output().context("cannot run asiago-cc")?;
    ensure!(output.status.success(), "\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
