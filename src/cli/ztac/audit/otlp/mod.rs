//! `ztac audit export --otlp`: sends the logs to a collector. Touches `exports/`.
//!
//! A log's position is stored only after the collector has taken the records before it. So a crash or an outage can
//! repeat a record, and can't lose one.

mod collector;
mod payload;

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use self::collector::{BATCH_BYTES, Collector};
use self::payload::Item;
use crate::audit::{Head, History, Keyring, Log, Position};
use crate::base::{Context, Digest, Error, Result, text};
use crate::broker::RepoStore;
use crate::cli::{notice, operator_policy};
use crate::sys::{Home, durable};
use crate::tools::access::with_settings;

const POLL: Duration = Duration::from_secs(1);

struct Exporter {
    collector: Collector,
    /// It has a file for each log, with the position up to which the collector has it.
    folder: PathBuf,
    /// By log, the checkpoint with which it was last dealt with.
    seen: HashMap<String, Option<Vec<u8>>>,
    /// By log, the damage that the collector has been told of.
    damaged: HashMap<String, String>,
    sent: u64,
    _lock: File,
}

/// What stops the export of one log. Any other error stops that of all.
enum Progress {
    UpToDate,
    Damaged(Error),
}

impl Exporter {
    fn new(home: &Home, collector: Collector) -> Result<Self> {
        home.prepare()?;
        let folder = home.path().join("exports").join(Digest::of(&collector.url).short());
        durable::make_folder(&folder)?;
        let lock = File::create(folder.join("lock")).context(|| format!("cannot lock '{}'", folder.display()))?;
        if lock.try_lock().is_err() {
            return Err(failed!("another export to {} is running", collector.url).hint("one is enough for all logs"));
        }
        Ok(Self { collector, folder, seen: HashMap::new(), damaged: HashMap::new(), sent: 0, _lock: lock })
    }

    fn position_path(&self, store: &RepoStore) -> PathBuf {
        self.folder.join(format!("{}.json", store.id))
    }

    fn alert(&self, store: &RepoStore, message: &str) -> Result {
        notice(&format!("ztac: repository {}: {}\n", store.id, text::line(message)));
        self.collector.send(&[payload::alert(&store.id, message)])
    }

    /// Where to go on from. If that is in doubt, it is the start.
    fn position(&self, store: &RepoStore, log: &Log) -> Result<Position> {
        let doubt = match durable::read_json::<Position>(&self.position_path(store)) {
            Ok(None) => return Ok(log.start()),
            Ok(Some(position)) if log.still_has(&position)? => return Ok(position),
            Ok(Some(position)) => format!("record {} is no longer the one that was sent", position.records()),
            Err(why) if why.advice().as_deref() == Some(durable::UPGRADE) => return Err(why),
            Err(_) => "the note of what was sent is damaged".into(),
        };
        self.alert(store, &format!("{doubt}, so the log is sent from its start"))?;
        durable::write_json(&self.position_path(store), &log.start())?;
        Ok(log.start())
    }

    fn send_up_to(&mut self, store: &RepoStore, head: &Head, keys: &History) -> Result<Progress> {
        let log = store.log();
        let mut position = self.position(store, &log)?;
        let (mut items, mut bytes, mut stored) = (Vec::<Item>::new(), 0, position.records());
        let (mut records, mut ending) = (log.onwards(position.clone(), head, keys)?, None);
        loop {
            match records.next() {
                Some(Ok((entry, after))) => {
                    items.extend(payload::record(&entry));
                    bytes += entry.line.len();
                    position = after;
                }
                Some(Err(why)) => ending = Some(Progress::Damaged(why)),
                None => ending = Some(Progress::UpToDate),
            }
            if !items.is_empty() && (ending.is_some() || bytes >= BATCH_BYTES || position.is_at(head)) {
                if position.is_at(head) {
                    items.push(payload::checkpoint(&store.id, head, position.records()));
                }
                self.collector.send(&items)?;
                durable::write_json(&self.position_path(store), &position)?;
                self.sent += position.records() - stored;
                (items, bytes, stored) = (Vec::new(), 0, position.records());
            }
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }

    fn export(&mut self, store: &RepoStore) -> Result {
        let log = store.log();
        if !log.exists() && !store.has_lost_log() && !self.position_path(store).exists() {
            return Ok(());
        }
        let mark = log.mark();
        let is_unchanged = self.seen.insert(store.id.clone(), mark.clone().ok()) == Some(mark.clone().ok());
        if is_unchanged && !self.damaged.contains_key(&store.id) {
            return Ok(());
        }
        // The keys are read after the checkpoint, so they include the one that signed it.
        let opened = Keyring::of(&store.home).history().and_then(|keys| Ok((log.head(mark?, &keys)?, keys)));
        let progress = match opened {
            Ok((head, keys)) => self.send_up_to(store, &head, &keys)?,
            Err(why) => Progress::Damaged(why),
        };
        match progress {
            Progress::UpToDate => _ = self.damaged.remove(&store.id),
            Progress::Damaged(why) => {
                let message = format!("the log is damaged, and no more of it is sent: {why}");
                if self.damaged.insert(store.id.clone(), message.clone()).as_ref() != Some(&message) {
                    self.alert(store, &message)?;
                }
            }
        }
        Ok(())
    }
}

/// `only` is the id of the one repository to export.
pub fn run(url: &str, follows: bool, only: Option<&str>) -> Result {
    let home = Home::locate()?;
    let only = only.map(|id| RepoStore::find(&home, id)).transpose()?;
    let collector = with_settings(&operator_policy(&home, None)?, None, |access| Collector::new(url, access, follows))?;
    let mut exporter = Exporter::new(&home, collector)?;
    loop {
        let stores = only.clone().map_or_else(|| RepoStore::all(&home), |store| Ok(vec![store]))?;
        stores.iter().try_for_each(|store| exporter.export(store))?;
        if !follows {
            break;
        }
        std::thread::sleep(POLL);
    }
    notice(&format!("Sent {} to {}.\n", text::count(exporter.sent as usize, "record"), exporter.collector.url));
    match exporter.damaged.len() {
        0 => Ok(()),
        count => Err(failed!("{} could not be sent whole", text::count(count, "log"))
            .hint("`ztac audit verify --repository ID` names the damage")),
    }
}
