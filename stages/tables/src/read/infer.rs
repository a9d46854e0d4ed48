//! The type of a column of text, from all of its cells.

use arbiter_stage::StageError;

use super::Decimal;
use super::names::quoted;
use super::number::{is_code, is_missing, parse_bool, parse_whole};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Bool,
    Whole,
    Number(Decimal),
    /// Text, without the spaces around it.
    Trimmed,
    /// Text, exactly as written.
    Verbatim,
}

/// Which types still fit every cell seen in a column.
pub(super) struct Evidence {
    bool: bool,
    whole: bool,
    point: bool,
    comma: bool,
    any_value: bool,
    /// Whether some cell, such as `0,75`, has a comma that is surely no list's.
    sure_comma: bool,
    /// The first cell with a point or a comma, and its line.
    marked: Option<(u64, String)>,
    any_comma: bool,
    any_point: bool,
}

impl Evidence {
    pub fn new(name: &str) -> Self {
        let name = name.to_lowercase();
        // The ids `1.1` and `1.10` are not the same.
        let may_round = name != "id" && !name.ends_with("_id");
        Self {
            bool: true,
            whole: true,
            point: may_round,
            comma: may_round,
            any_value: false,
            sure_comma: false,
            marked: None,
            any_comma: false,
            any_point: false,
        }
    }

    pub fn see(&mut self, line: u64, cell: &str) {
        let cell = cell.trim();
        if !(self.bool || self.whole || self.point || self.comma) || is_missing(cell) {
            return;
        }
        self.any_value = true;
        self.bool = self.bool && parse_bool(cell).is_some();
        self.whole = self.whole && parse_whole(cell).is_some();
        if is_code(cell) {
            (self.point, self.comma) = (false, false);
        } else if !self.whole {
            self.point = self.point && Decimal::Point.parse(cell).is_some();
            self.comma = self.comma && Decimal::Comma.parse(cell).is_some();
            let (point, comma) = (cell.contains('.'), cell.split_once(','));
            self.sure_comma |= comma.is_some_and(|(whole, fraction)| {
                fraction.len() > 3 || (fraction.len() > 1 && (whole == "0" || fraction < "1"))
            });
            self.any_point |= point;
            self.any_comma |= comma.is_some();
            let is_first = self.marked.as_ref().is_none_or(|(known, _)| line < *known);
            if is_first && (point || comma.is_some()) {
                self.marked = Some((line, cell.to_owned()));
            }
        }
    }

    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn is_numeric(&self) -> bool {
        self.any_value && (self.whole || self.point || self.comma)
    }

    pub fn is_blank(&self) -> bool {
        !self.any_value
    }

    /// The decimal mark that this column proves the file to use.
    fn proves(&self, separator: u8) -> Option<Decimal> {
        match (self.point, self.comma) {
            (true, false) if self.any_point => Some(Decimal::Point),
            // Between commas, a quoted `1,2` is as likely a list.
            (false, true) if self.any_comma && (separator != b',' || self.sure_comma) => {
                Some(Decimal::Comma)
            }
            _ => None,
        }
    }

    /// The type, given the mark that the plan `stated` or the rest of the file `proved`.
    pub fn decide(
        &self,
        name: &str,
        separator: u8,
        stated: Option<Decimal>,
        proved: Option<Decimal>,
    ) -> Result<Type, StageError> {
        let fits = |mark| if mark == Decimal::Point { self.point } else { self.comma };
        let Some((line, cell)) = self.marked.as_ref().filter(|_| self.point || self.comma) else {
            return Ok(match () {
                () if !self.any_value => Type::Number(Decimal::Point),
                () if self.bool => Type::Bool,
                () if self.whole => Type::Whole,
                () if self.point => Type::Number(Decimal::Point),
                () => Type::Trimmed,
            });
        };
        match stated.or(self.proves(separator)).or(proved) {
            Some(mark) if fits(mark) => return Ok(Type::Number(mark)),
            Some(_) => return Ok(Type::Trimmed),
            // Only points that cannot be decimal marks, as in an IP address.
            None if !self.any_comma && !self.point => return Ok(Type::Trimmed),
            None if !self.any_comma && separator != b';' => {
                return Ok(Type::Number(Decimal::Point));
            }
            None => {}
        }
        let (name, cell) = (quoted(name), quoted(cell));
        let message =
            format!("line {line}, column {name}: the decimal mark of {cell} is ambiguous");
        Err(StageError::new(message).with_hint(
            "read the file with `table.read`, and set `decimal: \",\"` or `decimal: \".\"`, \
             or list the column under `text`",
        ))
    }
}

/// The one decimal mark that the columns prove, if they agree.
pub(super) fn proved<'a>(
    columns: impl Iterator<Item = &'a Evidence>,
    separator: u8,
) -> Option<Decimal> {
    let mut marks = columns.filter_map(|column| column.proves(separator));
    marks.next().filter(|first| marks.all(|mark| mark == *first))
}
