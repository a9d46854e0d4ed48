//! What servers send with `200 OK` in place of the file that was asked for.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use arbiter_artifacts::LFS_POINTER;

/// How much of a file is looked at.
const START: u64 = 256 << 10;
const PAGE_ENDINGS: [&str; 3] = [".html", ".htm", ".xhtml"];
/// What a document starts with. A text that starts with `<p>` or `<doc>` may well be data.
const PAGE_TAGS: [&str; 8] =
    ["!doctype html", "html", "head", "body", "meta", "title", "script", "form"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Substitute {
    SignInPage,
    Page,
    LfsPointer,
}

impl Substitute {
    /// What the file at `path` looks like, if it is one of these.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(path)?.take(START).read_to_end(&mut start)?;
        Ok(Self::of(&start))
    }

    /// The same for a file that starts with these bytes.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        // The pointer's specification keeps it below this size.
        if bytes.starts_with(LFS_POINTER) && bytes.len() < 1024 {
            return Some(Self::LfsPointer);
        }
        let start = &bytes[..bytes.len().min(START as usize)];
        let text = String::from_utf8_lossy(start).to_ascii_lowercase();
        let mut rest = text.trim_start_matches('\u{feff}').trim_start();
        while let Some((_, end)) =
            [("<!--", "-->"), ("<?xml", "?>")].iter().find(|(open, _)| rest.starts_with(open))
        {
            rest = rest.split_once(end)?.1.trim_start();
        }
        let opens = |tag: &&str| {
            let after = rest.strip_prefix('<').and_then(|rest| rest.strip_prefix(tag));
            after.is_some_and(|it| it.starts_with(|c: char| c == '>' || c.is_whitespace()))
        };
        if !PAGE_TAGS.iter().any(opens) {
            return None;
        }
        let asks_for_password = rest.replace(['"', '\''], "").contains("type=password");
        Some(if asks_for_password { Self::SignInPage } else { Self::Page })
    }

    /// Whether whoever asks for the file called `name` may want this.
    pub fn suits(self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        self == Self::Page && PAGE_ENDINGS.iter().any(|ending| name.ends_with(ending))
    }

    /// A clause that names it.
    pub fn cause(self) -> String {
        let what = match self {
            Self::SignInPage => "a sign-in page",
            Self::Page => "a web page, such as a sign-in or a preview page,",
            Self::LfsPointer => "a Git LFS pointer",
        };
        format!("the server sent {what} and not the file")
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::SignInPage | Self::Page => {
                "use the URL that downloads the file itself, without a sign-in; \
                 pin a page that you do want"
            }
            Self::LfsPointer => {
                "use the URL that resolves the pointer: the host's `resolve` or `media` link, \
                 or hf://"
            }
        }
    }
}
