//! A store and a home folder. Each download has a new client, as each command does.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};

use arbiter_artifacts::Artifact;
use arbiter_remote::{Client, Downloads, TransferProgress};
use arbiter_store::{Access, Downloader, RemoteError, Store};
use tempfile::TempDir;

#[derive(Default)]
struct Listener {
    notices: Mutex<String>,
    /// Whether to stop a transfer as soon as it says that it waits.
    is_impatient: bool,
}

impl TransferProgress for Listener {
    fn notice(&self, message: &str) {
        *self.notices.lock().unwrap() += message;
    }

    fn interrupted(&self) -> bool {
        self.is_impatient && self.notices.lock().unwrap().contains("; waiting")
    }
}

pub struct Desk {
    folder: TempDir,
    variables: BTreeMap<String, String>,
    listener: Arc<Listener>,
}

impl Desk {
    pub fn new() -> Self {
        let mut desk = Self {
            folder: TempDir::new().unwrap(),
            variables: BTreeMap::new(),
            listener: Arc::default(),
        };
        let home = desk.folder.path().to_str().unwrap().to_owned();
        desk.set("HOME", &home).set("ARBITER_OFFLINE", "1").set("ARBITER_RETRIES", "1");
        desk
    }

    pub fn impatient() -> Self {
        let listener = Arc::new(Listener { is_impatient: true, ..Listener::default() });
        Self { listener, ..Self::new() }
    }

    /// What the user has been told since the last call.
    pub fn notices(&self) -> String {
        std::mem::take(&mut self.listener.notices.lock().unwrap())
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn client(&self) -> Arc<Client> {
        Arc::new(Client::new(self.variables.clone(), self.listener.clone()))
    }

    pub fn store(&self, access: Access) -> Store {
        Store::open(&self.folder.path().join("store"), access, &|| {}).unwrap()
    }

    fn obtain(&self, address: &str, refresh: bool) -> Result<Vec<u8>, RemoteError> {
        let store = self.store(Access::Write);
        let file = Downloads::new(self.client(), None, refresh).obtain(&store, address, None)?;
        Ok(fs::read(store.verified(file.unwrap().digest).unwrap()).unwrap())
    }

    #[track_caller]
    pub fn artifact(&self, address: &str) -> Artifact {
        let downloads = Downloads::new(self.client(), None, false);
        downloads.obtain(&self.store(Access::Write), address, None).unwrap().unwrap()
    }

    #[track_caller]
    pub fn download(&self, address: &str) -> Vec<u8> {
        self.obtain(address, false).unwrap()
    }

    #[track_caller]
    pub fn refresh(&self, address: &str) -> Vec<u8> {
        self.obtain(address, true).unwrap()
    }

    /// The message and the hint of a download that must fail.
    #[track_caller]
    pub fn refusal(&self, address: &str) -> String {
        let error = self.obtain(address, false).expect_err("the download fails");
        format!("{error} ({})", error.hint().unwrap_or_default())
    }

    pub fn objects(&self) -> usize {
        self.store(Access::Read).check().unwrap().objects
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in: {text}");
}
