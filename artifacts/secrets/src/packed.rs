//! Finding a secret in a file, and in whatever is packed in it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use arbiter_artifacts::table::arrow::array::AsArray;
use arbiter_artifacts::table::arrow::compute::cast;
use arbiter_artifacts::table::arrow::datatypes::DataType;
use arbiter_artifacts::table::{Table, TableReader};
use arbiter_artifacts::{Digest, lock};

use crate::Secrets;

/// A tar in a gzip in a zip is three deep.
const DEEPEST: usize = 4;

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Zlib,
    Zstd,
    Bzip2,
    Xz,
    Tar,
    Zip,
    Parquet,
}

impl Packing {
    /// The first bytes of a stream, and the packing that they are the sign of.
    fn sniff(bytes: &mut dyn Read) -> io::Result<(Vec<u8>, Option<Self>)> {
        let mut head = Vec::new();
        bytes.take(512).read_to_end(&mut head)?;
        let packing = match head[..] {
            _ if head.get(257..262) == Some(b"ustar") => Some(Self::Tar),
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Some(Self::Zlib),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            [b'P', b'A', b'R', b'1', ..] => Some(Self::Parquet),
            _ => None,
        };
        Ok((head, packing))
    }
}

impl Secrets {
    /// The name of a secret that occurs in the file as it is, or once it is unpacked.
    pub fn find_in_file(&self, path: &Path) -> io::Result<Option<&str>> {
        self.find_at(path, DEEPEST)
    }

    /// The same for the file of a stored object, which is not read again once it is known to be clean.
    pub fn find_in_object(&self, object: Digest, path: &Path) -> io::Result<Option<&str>> {
        if lock(&self.clean).contains(&object) {
            return Ok(None);
        }
        let found = self.find_in_file(path)?;
        if found.is_none() {
            lock(&self.clean).insert(object);
        }
        Ok(found)
    }

    fn find_at(&self, path: &Path, depth: usize) -> io::Result<Option<&str>> {
        let open = || File::open(path).map(BufReader::new);
        if let found @ Some(_) = self.find(open()?)? {
            return Ok(found);
        }
        // What only starts like a packed file, and cannot be unpacked, has been searched as it is.
        Ok(match Packing::sniff(&mut open()?)?.1 {
            None => None,
            Some(Packing::Zip) => zip::ZipArchive::new(open()?).ok().and_then(|mut archive| {
                (0..archive.len())
                    .find_map(|at| self.find_packed(&mut archive.by_index(at).ok()?, depth - 1))
            }),
            Some(Packing::Parquet) => TableReader::open(path).ok().and_then(|table| {
                table.parts().ok()?.flatten().find_map(|part| self.find_in_table(&part))
            }),
            Some(_) => self.find_packed(&mut open()?, depth),
        })
    }

    fn find_packed(&self, bytes: &mut dyn Read, depth: usize) -> Option<&str> {
        let (head, packing) = Packing::sniff(bytes).ok()?;
        let mut bytes = BufReader::new(head.as_slice().chain(bytes));
        let Some(packing) = packing.filter(|_| depth > 0) else { return self.find(bytes).ok()? };
        let inside = |bytes: &mut dyn Read| self.find_packed(bytes, depth - 1);
        self.find_in(&head).or_else(|| match packing {
            Packing::Gzip => inside(&mut flate2::bufread::MultiGzDecoder::new(bytes)),
            Packing::Zlib => inside(&mut flate2::bufread::ZlibDecoder::new(bytes)),
            Packing::Zstd => inside(&mut zstd::Decoder::with_buffer(bytes).ok()?),
            Packing::Bzip2 => inside(&mut bzip2::bufread::MultiBzDecoder::new(bytes)),
            Packing::Xz => inside(&mut lzma_rust2::XzReader::new(bytes, true)),
            Packing::Tar => {
                let mut archive = tar::Archive::new(bytes);
                let mut entries = archive.entries().ok()?.raw(true).map_while(Result::ok);
                entries.find_map(|mut it| {
                    self.find_in(it.header().as_bytes()).or_else(|| inside(&mut it))
                })
            }
            // These are read from their ends.
            Packing::Zip | Packing::Parquet => {
                let mut file = tempfile::NamedTempFile::new().ok()?;
                io::copy(&mut bytes, &mut file).ok()?;
                self.find_at(file.path(), depth).ok()?
            }
        })
    }

    fn find_in_table(&self, table: &Table) -> Option<&str> {
        let mut columns = table.columns().filter(|(_, cells)| !cells.data_type().is_floating());
        columns.find_map(|(name, cells)| {
            if cells.data_type().is_binary() {
                let cells = cast(&cells, &DataType::LargeBinary).ok()?;
                return cells.as_binary::<i64>().iter().flatten().find_map(|it| self.find_in(it));
            }
            table.display(name).ok()?.iter().flatten().find_map(|it| self.find_in(it.as_bytes()))
        })
    }
}
