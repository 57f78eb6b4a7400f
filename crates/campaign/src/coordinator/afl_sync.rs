//! Exchanges inputs with instances of `afl-fuzz`, by being one more folder in their output folder.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf, absolute};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use asiago_store::{Folder, sha1};

use crate::settings::FuzzSettings;
use crate::setup::seeds::list;

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
/// Looking at the folders may take one part in this many of the time.
const SHARE: u32 = 200;
/// What one exchange imports at most, so that it fits in memory. The rest comes with the next.
const MOST_BYTES: u64 = 64 << 20;
/// Our files are named `id:000000,sha1:…`, which tells a resume what it has exported.
const HASH_MARK: &str = ",sha1:";

pub(crate) struct AflSync {
    root: PathBuf,
    own: PathBuf,
    /// `afl-fuzz` stops at a gap in the ids, and never looks at an id twice.
    next_id: usize,
    /// The SHA-1 of each input that either side has given the other.
    shared: HashSet<String>,
    /// A file may be met while it is written, and is written again when it is trimmed.
    imported: HashMap<PathBuf, (u64, Option<SystemTime>)>,
    due: Instant,
    _lock: File,
}

impl AflSync {
    /// `out` is the campaign's own output folder.
    pub fn check(root: &Path, out: &Path) -> Result<()> {
        ensure!(
            !root.join("queue").is_dir(),
            "{} is the folder of one instance; give --afl-sync the folder that afl-fuzz has after -o",
            root.display()
        );
        ensure!(absolute(out)? != absolute(root)?, "--afl-sync and --out must be two folders");
        Ok(())
    }

    /// `None` if there is nothing to sync with, or if another campaign on this folder does it.
    pub fn join(settings: &FuzzSettings) -> Result<Option<Self>> {
        let Some(root) = settings.afl_sync.clone() else { return Ok(None) };
        let own = root
            .join(format!("asiago-{}", &sha1(absolute(&settings.out)?.as_os_str().as_encoded_bytes())[..8]));
        let lock = fs::create_dir_all(own.join("queue"))
            .and_then(|()| File::create(own.join(".lock")))
            .with_context(|| format!("cannot write {}", own.display()))?;
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let (mut next_id, mut shared) = (0, HashSet::new());
        for path in list(&own.join("queue")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some((id, hash)) = name.strip_prefix("id:").and_then(|rest| rest.split_once(HASH_MARK)) {
                next_id = next_id.max(id.parse().map_or(0, |id: usize| id + 1));
                shared.insert(hash.to_owned());
            }
        }
        Ok(Some(Self {
            root,
            own,
            next_id,
            shared,
            imported: HashMap::new(),
            due: Instant::now(),
            _lock: lock,
        }))
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// Exports what is new in the corpus, and returns what is new in the others' queues and crashes.
    pub fn exchange(&mut self, campaign: &Folder) -> Result<Vec<Vec<u8>>> {
        let started = Instant::now();
        let inputs = self.import();
        self.export(campaign)?;
        self.due = Instant::now() + SHORTEST_PERIOD.max(started.elapsed() * SHARE).min(60 * SHORTEST_PERIOD);
        Ok(inputs)
    }

    pub fn export(&mut self, campaign: &Folder) -> Result<()> {
        for hash in campaign.corpus_names()? {
            if self.shared.contains(&hash) {
                continue;
            }
            let Some(input) = campaign.corpus_input(&hash).filter(|input| !input.is_empty()) else {
                continue;
            };
            let staged = self.own.join(".staged");
            let path = self.own.join(format!("queue/id:{:06}{HASH_MARK}{hash}", self.next_id));
            fs::write(&staged, input)
                .and_then(|()| fs::rename(&staged, &path))
                .with_context(|| format!("cannot write {}", path.display()))?;
            self.shared.insert(hash);
            self.next_id += 1;
        }
        Ok(())
    }

    /// Instances come and go, so what cannot be read now is left for the next time.
    fn import(&mut self) -> Vec<Vec<u8>> {
        let others = list(&self.root).into_iter().filter(|instance| *instance != self.own);
        let files =
            others.flat_map(|instance| [list(&instance.join("crashes")), list(&instance.join("queue"))]);
        let is_input =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"id"));
        let (mut inputs, mut size) = (Vec::new(), 0);
        for path in files.flatten().filter(is_input) {
            let Ok(about) = fs::metadata(&path) else { continue };
            let stamp = (about.len(), about.modified().ok());
            if !about.is_file() || about.len() > MOST_BYTES || self.imported.get(&path) == Some(&stamp) {
                continue;
            }
            let Ok(input) = fs::read(&path) else { continue };
            self.imported.insert(path, stamp);
            size += about.len();
            inputs.extend(self.shared.insert(sha1(&input)).then_some(input));
            if size > MOST_BYTES {
                break;
            }
        }
        inputs
    }
}
