//! Appends to the log, at a cost that doesn't grow with it.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ssh_key::PublicKey;

use super::keyring::{self, Keyring};
use super::lines::{self, MAX_LINE_BYTES};
use super::seal::{self, Checkpoint};
use super::{Event, Evidence, Record};
use crate::approval::Key;
use crate::base::{Context, Result};
use crate::sys::{durable, fault};

pub struct Log {
    folder: PathBuf,
    pub(super) repository: String,
}

impl Log {
    pub fn new(folder: &Path, repository: &str) -> Self {
        Self { folder: folder.to_owned(), repository: repository.to_owned() }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("audit.jsonl")
    }

    fn checkpoint_path(&self) -> PathBuf {
        self.folder.join("checkpoint.json")
    }

    /// The checkpoint by the key that a rotation brings in, until it is put in place.
    fn next_path(&self) -> PathBuf {
        self.folder.join("checkpoint.next.json")
    }

    /// All of its files, which need not exist.
    pub fn files(&self) -> [PathBuf; 3] {
        [self.next_path(), self.checkpoint_path(), self.path()]
    }

    pub fn exists(&self) -> bool {
        self.path().exists() || self.checkpoint_path().exists()
    }

    pub(super) fn checkpoint_line(&self) -> Result<Vec<u8>> {
        durable::read(&self.checkpoint_path())?.ok_or_else(|| fatal!("the checkpoint is missing"))
    }

    pub(super) fn prepare_checkpoint(&self, next: &Key, end: &Checkpoint) -> Result {
        durable::write(&self.next_path(), &seal::seal(next, seal::CHECKPOINT, end)?)
    }

    /// Puts a prepared checkpoint in place if its key has come into use, and otherwise drops it.
    pub(super) fn settle_checkpoint(&self, key: &PublicKey) -> Result {
        let Some(next) = durable::read(&self.next_path())? else { return Ok(()) };
        let is_current = |line: &[u8]| Checkpoint::open(key, &self.repository, line).is_ok();
        if is_current(&next) && !self.checkpoint_line().is_ok_and(|line| is_current(&line)) {
            return durable::rename(&self.next_path(), &self.checkpoint_path());
        }
        keyring::remove(&self.next_path())
    }

    /// The log as it is now. The caller holds the repository's lock for this call, and need not while it reads.
    pub fn evidence(&self, keyring: &Keyring) -> Result<Evidence> {
        let held = keyring.share()?;
        let history = held.history()?;
        self.settle_checkpoint(&history.current)?;
        let records: Box<dyn Read> = match self.open()? {
            Some(file) => Box::new(file.try_clone()?.take(file.metadata()?.len())),
            None => Box::new(std::io::empty()),
        };
        let (repository, checkpoint) = (self.repository.clone(), self.checkpoint_line());
        Ok(Evidence { repository, history, checkpoint, records: BufReader::new(records) })
    }

    /// The caller holds the repository's lock. Fails if the log doesn't end where it should.
    pub fn writer(self, keyring: Keyring) -> Result<Writer> {
        let held = keyring.share()?;
        let (key, generation) = (held.key()?, held.generation());
        if !self.exists() {
            let empty = Checkpoint::start(&self.repository);
            durable::write(&self.checkpoint_path(), &seal::seal(&key, seal::CHECKPOINT, &empty)?)?;
        }
        let (file, end) = self.open_end(&key)?;
        drop(held);
        Ok(Writer { log: self, keyring, key, generation, file, end })
    }

    /// Whether a record could be added. The caller holds the repository's lock.
    pub fn check_end(&self, keyring: &Keyring) -> Result {
        let held = keyring.share()?;
        self.open_end(&held.key()?).map(drop)
    }

    /// The file, open for appending, and where it ends.
    pub(super) fn open_end(&self, key: &Key) -> Result<(File, Checkpoint)> {
        self.settle_checkpoint(key.public())?;
        let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(self.path());
        let file = file.context(|| format!("cannot open the audit log '{}'", self.path().display()))?;
        let end = self.find_end(&file, key.public()).map_err(|error| {
            let way_out =
                "`ztac audit verify` names the damage; `ztac doctor --repair` sets the log aside and starts a new one";
            let way_out = error.advice().filter(|advice| advice == durable::UPGRADE).unwrap_or(way_out.into());
            fatal!("the audit log is damaged, so nothing can be recorded: {error}").hint(way_out)
        })?;
        Ok((file, end))
    }

    /// A crash may have left whole records past the checkpoint, and a torn one that nobody relied on.
    fn find_end(&self, mut file: &File, key: &PublicKey) -> Result<Checkpoint> {
        let mut end = Checkpoint::open(key, &self.repository, &self.checkpoint_line()?)?;
        if file.metadata()?.len() < end.bytes {
            return Err(fatal!("it is shorter than its checkpoint says"));
        }
        file.seek(SeekFrom::Start(end.bytes))?;
        for line in lines::forward(BufReader::new(file)) {
            match line? {
                line if line.ends_with(b"\n") => end.follow(&seal::open(key, seal::RECORD, &line)?, &line)?,
                _ => file.set_len(end.bytes)?,
            }
        }
        Ok(end)
    }
}

pub struct Writer {
    log: Log,
    keyring: Keyring,
    key: Key,
    generation: usize,
    file: File,
    end: Checkpoint,
}

impl Writer {
    pub fn records(&self) -> u64 {
        self.end.records
    }

    /// When this returns, the record is on disk. When it fails, the log is as it was.
    pub fn append(&mut self, event: Event) -> Result {
        let held = self.keyring.share()?;
        if held.generation() != self.generation {
            let key = held.key()?;
            self.log.settle_checkpoint(key.public())?;
            (self.key, self.generation) = (key, held.generation());
        }
        let record = Record {
            sequence: self.end.records + 1,
            time: super::now(),
            repository: self.end.repository.clone(),
            previous: self.end.last,
            event,
        };
        let line = seal::seal(&self.key, seal::RECORD, &record)?;
        if line.len() > MAX_LINE_BYTES {
            return Err(fatal!("its audit record would be over {} MiB", MAX_LINE_BYTES >> 20).hint("do it in parts"));
        }
        let mut end = self.end.clone();
        end.advance(&line);
        let checkpoint = seal::seal(&self.key, seal::CHECKPOINT, &end)?;
        let checkpoint = self.write(&line, &checkpoint).inspect_err(|_| drop(self.file.set_len(self.end.bytes)));
        // The record stands even if its checkpoint can't be written, or a crash undoes that: the next writer catches up.
        let _ = checkpoint.context(|| "cannot write the audit log")?.map(durable::Staged::put_in_place);
        self.end = end;
        Ok(())
    }

    /// Syncs the record and its checkpoint side by side. Gives the checkpoint, unless that alone has failed.
    fn write(&self, line: &[u8], checkpoint: &[u8]) -> std::io::Result<Option<durable::Staged>> {
        fault::step()?;
        (&self.file).write_all(line)?;
        let record = durable::Syncing::start([&self.file])?;
        let staged = durable::Staged::new(&self.log.checkpoint_path(), checkpoint).ok();
        let staged = staged.filter(|staged| staged.sync().is_ok());
        record.finish()?;
        durable::flush_drive(&self.file)?;
        if self.end.records == 0 {
            // The log's own name is new.
            durable::sync_folder(&self.log.folder)?;
        }
        Ok(staged)
    }
}
