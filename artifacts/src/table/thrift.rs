//! A walk over Parquet's Thrift structures that allocates nothing, so that sizes are seen before the
//! `parquet` crate acts on them.
//!
//! That crate reads a field that it knows by its number and ignores the type stated beside it. The
//! walk is therefore told those types and refuses others: else the two could read the same bytes
//! differently.

use super::{TableError, malformed};

const DEPTH_LIMIT: usize = 16;
const LIST_LIMIT: u64 = 1 << 20;

/// The type numbers of the compact protocol. Both truth values count as `BOOL`.
pub(super) const BOOL: u8 = 1;
pub(super) const BYTE: u8 = 3;
pub(super) const I32: u8 = 5;
pub(super) const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// The type that the field at a path of field numbers must have, if it is known.
pub(super) type Types = fn(&[i16]) -> Option<u8>;
/// Hears each field's path with its value: a number, 0 or 1, or the length of a text or a list.
/// A structure is heard after its fields. A list is also heard before its items, with [`START`] at
/// the end of its path and the number of bytes that are left.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[i16], i64) -> Result<(), TableError>;

pub(super) const START: i16 = -1;

/// Bytes, consumed from the front.
pub(super) struct Cursor<'a>(pub &'a [u8]);

fn cut_off() -> TableError {
    malformed("a length in it reaches past the end")
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, count: u64) -> Result<&'a [u8], TableError> {
        let count = usize::try_from(count).map_err(|_| cut_off())?;
        self.0.split_off(..count).ok_or_else(cut_off)
    }

    fn byte(&mut self) -> Result<u8, TableError> {
        Ok(self.take(1)?[0])
    }

    /// Bytes that follow their count, written in four bytes.
    pub fn counted(&mut self) -> Result<&'a [u8], TableError> {
        let count = self.take(4)?.iter().rev().fold(0, |high, byte| high << 8 | u64::from(*byte));
        self.take(count)
    }

    pub fn unsigned(&mut self) -> Result<u64, TableError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(malformed("a number in it has more than 64 bits"))
    }

    pub fn signed(&mut self) -> Result<i64, TableError> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// Walks one structure.
    pub fn walk(&mut self, types: Types, visit: Visit) -> Result<(), TableError> {
        self.fields(&mut Vec::with_capacity(DEPTH_LIMIT), types, visit)
    }

    fn fields(
        &mut self,
        path: &mut Vec<i16>,
        types: Types,
        visit: Visit,
    ) -> Result<(), TableError> {
        if path.len() == DEPTH_LIMIT {
            return Err(malformed("its metadata is nested too deeply"));
        }
        let mut number: i16 = 0;
        loop {
            let byte = self.byte()?;
            let (step, stated) = (byte >> 4, byte & 0xf);
            if stated == 0 {
                return Ok(());
            }
            let next = if step == 0 { self.signed()? } else { i64::from(number) + i64::from(step) };
            let next = i16::try_from(next).ok().filter(|next| *next > 0);
            number = next.ok_or_else(|| malformed("a field's number is out of range"))?;
            path.push(number);
            let kind = if stated == 2 { BOOL } else { stated };
            if types(path).is_some_and(|expected| expected != kind) {
                return Err(malformed("a field of its metadata has the wrong type"));
            }
            if kind == BOOL {
                visit(path, (stated == 1).into())?;
            } else {
                let value = self.value(kind, path, types, visit)?;
                visit(path, value)?;
            }
            path.pop();
        }
    }

    fn value(
        &mut self,
        kind: u8,
        path: &mut Vec<i16>,
        types: Types,
        visit: Visit,
    ) -> Result<i64, TableError> {
        match kind {
            BOOL | 2 | BYTE => self.byte().map(i64::from),
            I32 => match self.signed()? {
                value if i32::try_from(value).is_ok() => Ok(value),
                _ => Err(malformed("a number in its metadata is too large")),
            },
            4 | 6 => self.signed(),
            7 => self.take(8).map(|_| 0),
            BINARY => {
                self.unsigned().and_then(|length| self.take(length)).map(|it| it.len() as i64)
            }
            STRUCT => self.fields(path, types, visit).map(|()| 0),
            LIST => {
                path.push(START);
                visit(path, self.0.len() as i64)?;
                path.pop();
                let byte = self.byte()?;
                let length = if byte >> 4 == 15 { self.unsigned()? } else { u64::from(byte >> 4) };
                if length > LIST_LIMIT || byte & 0xf == LIST {
                    return Err(malformed(format!("its metadata claims a list of {length} items")));
                }
                for _ in 0..length {
                    self.value(byte & 0xf, path, types, visit)?;
                    if byte & 0xf == STRUCT {
                        // An item has no number; 0 marks its end.
                        path.push(0);
                        visit(path, 0)?;
                        path.pop();
                    }
                }
                Ok(length as i64)
            }
            _ => Err(malformed("its metadata holds a type that Parquet does not use")),
        }
    }
}
