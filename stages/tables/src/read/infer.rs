//! The type of a column of text, from all of its cells.

use arbiter_stage::StageError;

use super::names::quoted;
use super::number::{Decimal, Plain, is_code, is_missing, is_small_power, parse_bool, parse_whole};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Bool,
    Whole,
    Number(Decimal),
    Text,
}

/// In how many rows to look for two cells that spell one value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    /// One format wrote every cell, so no two can.
    None,
    /// The same, but cells could differ past the 15th digit, which a float may not hold.
    First,
    All,
}

/// The formats that could have written all numbers seen.
#[derive(Default)]
struct Spelling {
    /// Whether some number is spelt in none of the usual formats, or has over 15 digits.
    odd: bool,
    long: bool,
    /// Whether there is a `7`, a `7.0`, a `7.50` and a `0.50`.
    bare: bool,
    point_zero: bool,
    padded: bool,
    padded_fraction: bool,
    /// Whether there is a `0.00001`, and a `1e-05`.
    small: bool,
    small_power: bool,
    /// A bit for each number of decimals.
    decimals: u32,
}

impl Spelling {
    #[inline]
    fn see(&mut self, number: Plain) {
        let ends_in_zero = number.digits.is_multiple_of(10);
        self.decimals |= 1 << number.decimals;
        self.bare |= number.decimals == 0;
        self.point_zero |= number.decimals == 1 && ends_in_zero;
        if number.decimals > 1 && ends_in_zero {
            self.padded |= number.whole > 0;
            self.padded_fraction |= number.whole == 0;
        }
        self.small |= number.is_small();
        if number.digits >= 10_u64.pow(15) {
            // Times and ids have a long whole part, and may well differ in the last digit alone.
            self.long = true;
            self.odd |= number.whole >= 10_u64.pow(9) || number.digits >= 10_u64.pow(17);
        }
    }

    /// No program writes numbers as `250.00` and `401.9`, but codes and versions are written so.
    fn is_of_codes(&self) -> bool {
        self.padded && (self.decimals >> 1).count_ones() > 1
    }

    fn search(&self) -> Search {
        let is_shortest = !(self.padded || self.padded_fraction || (self.bare && self.point_zero));
        let is_fixed = self.decimals.count_ones() <= 1;
        match self.odd || (self.small && self.small_power) || !(is_shortest || is_fixed) {
            true => Search::All,
            false if self.long => Search::First,
            false => Search::None,
        }
    }
}

/// Which types still fit every cell seen in a column.
#[derive(Default)]
pub(super) struct Evidence {
    /// Whether the plan says that the cells are numbers.
    stated: bool,
    bool: bool,
    whole: bool,
    point: bool,
    comma: bool,
    /// The line and text of the cell that left no type but text.
    word: Option<(u64, String)>,
    any_value: bool,
    /// Whether a gap is marked by a word, such as `None`.
    worded_gap: bool,
    truths: [Option<String>; 2],
    spelling: Spelling,
    /// The first cell with a point or a comma, and its line.
    marked: Option<(u64, String)>,
    any_comma: bool,
    any_point: bool,
    both_marks: bool,
    /// Whether some cell, such as `0,75`, has a comma that is surely no list's.
    sure_comma: bool,
}

impl Evidence {
    pub fn new(name: &str, stated: bool) -> Self {
        let name = name.to_lowercase();
        // The ids `1.1` and `1.10` are not the same.
        let point = stated || (name != "id" && !name.ends_with("_id"));
        Self { stated, bool: !stated, whole: true, point, comma: point, ..Self::default() }
    }

    #[inline]
    pub fn see(&mut self, line: u64, cell: &str) {
        if self.word.is_some() {
            return;
        }
        match Plain::of(cell) {
            Some(number) => self.see_plain(line, cell, number),
            None => self.see_other(line, cell),
        }
        if !(self.bool || self.whole || self.point || self.comma) {
            self.see_text(line, cell);
        }
    }

    /// Takes in a cell that a sheet holds as text. It is no number, unless the plan says so.
    pub fn see_sheet_text(&mut self, line: u64, cell: &str) {
        if self.stated || is_missing(cell.trim()) {
            self.see(line, cell);
        } else {
            self.see_text(line, cell);
        }
    }

    fn see_text(&mut self, line: u64, cell: &str) {
        (self.bool, self.whole, self.point, self.comma) = (false, false, false, false);
        self.any_value = true;
        self.word.get_or_insert_with(|| (line, cell.to_owned()));
    }

    #[inline]
    fn see_plain(&mut self, line: u64, cell: &str, number: Plain) {
        (self.any_value, self.bool) = (true, false);
        self.spelling.see(number);
        if number.decimals > 0 || cell == "-0" {
            self.whole = false;
            self.comma = self.comma && Decimal::Comma.parse(cell).is_some();
        }
        if number.decimals > 0 {
            self.any_point = true;
            self.mark(line, cell);
        }
    }

    #[inline]
    fn mark(&mut self, line: u64, cell: &str) {
        if self.marked.as_ref().is_none_or(|(known, _)| line < *known) {
            self.marked = Some((line, cell.to_owned()));
        }
    }

    fn see_other(&mut self, line: u64, written: &str) {
        let cell = written.trim();
        if is_missing(cell) {
            self.worded_gap |= !written.is_empty() && !written.eq_ignore_ascii_case("nan");
            return;
        }
        let is_small_power = is_small_power(written);
        self.spelling.small_power |= is_small_power;
        self.spelling.long |= is_small_power && cell.len() > 20;
        self.spelling.odd |= !is_small_power && parse_whole(written).is_none();
        if let Some(number) = Plain::of(cell) {
            return self.see_plain(line, cell, number);
        }
        self.any_value = true;
        self.bool = self.bool
            && parse_bool(cell).is_some_and(|truth| {
                self.truths[usize::from(truth)].get_or_insert_with(|| written.to_owned()) == written
            });
        self.whole = self.whole && parse_whole(cell).is_some();
        let may_round = self.stated || !is_code(cell);
        self.point = self.point && may_round && Decimal::Point.parse(cell).is_some();
        self.comma = self.comma && may_round && Decimal::Comma.parse(cell).is_some();
        let (point, comma) = (cell.contains('.'), cell.split_once(','));
        self.sure_comma |= comma.is_some_and(|(whole, fraction)| {
            let is_no_item = fraction.len() > 1 && (whole == "0" || fraction < "1");
            is_no_item || fraction.len() > 3 || parse_whole(whole).is_none_or(|it| it < 0)
        });
        self.any_point |= point;
        self.any_comma |= comma.is_some();
        self.both_marks |= point && comma.is_some();
        if point || comma.is_some() {
            self.mark(line, cell);
        }
    }

    pub fn is_numeric(&self) -> bool {
        self.any_value && (self.whole || self.point || self.comma)
    }

    /// Whether it held numbers until a word came on `line`.
    pub fn is_numeric_above(&self, line: u64) -> bool {
        self.spelling.decimals != 0 && self.word.as_ref().is_some_and(|(first, _)| *first == line)
    }

    pub fn is_typed(&self) -> bool {
        self.any_value && self.word.is_none()
    }

    pub fn is_blank(&self) -> bool {
        !self.any_value && !self.worded_gap
    }

    pub fn search(&self) -> Search {
        if self.stated { Search::None } else { self.spelling.search() }
    }

    /// The decimal mark that this column proves the file to use.
    fn proves(&self, separator: u8) -> Option<Decimal> {
        match (self.point, self.comma) {
            (true, false) if self.any_point && (self.both_marks || !self.any_comma) => {
                Some(Decimal::Point)
            }
            // Only between semicolons is `1,2` less likely a list than a number.
            (false, true) if self.any_comma && (separator == b';' || self.sure_comma) => {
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
        Proved { mark: proved, groups }: Proved,
    ) -> Result<Type, StageError> {
        let fault = |(line, cell): &(u64, String), fault: &str| {
            StageError::new(format!(
                "line {line}, column {}: {} {fault}",
                quoted(name),
                quoted(cell)
            ))
        };
        let not_numbers =
            |cell| match self.stated {
                true => Err(fault(cell, "is not a number")
                    .with_hint("mend it, or unlist it from `numbers`")),
                false => Ok(Type::Text),
            };
        if let Some(word) = &self.word {
            return not_numbers(word);
        }
        let Some(marked) = &self.marked else {
            return Ok(match () {
                () if !self.any_value && self.worded_gap && !self.stated => Type::Text,
                () if !self.any_value => Type::Number(Decimal::Point),
                () if self.bool => Type::Bool,
                () if self.whole => Type::Whole,
                () => Type::Number(Decimal::Point),
            });
        };
        // A `0.5` elsewhere does not show that `100,200` is one number, but a `1,234.5` does.
        let is_shown = |mark: &Decimal| match mark {
            Decimal::Point => groups || !self.any_comma,
            Decimal::Comma => groups || !self.any_point,
        };
        let is_usual = !self.any_comma && separator != b';' && proved != Some(Decimal::Comma);
        let usual = is_usual.then_some(Decimal::Point);
        match stated.or(self.proves(separator)).or(proved.filter(is_shown)).or(usual) {
            Some(Decimal::Point) if self.spelling.is_of_codes() && !self.stated => Ok(Type::Text),
            Some(Decimal::Point) if self.point => Ok(Type::Number(Decimal::Point)),
            Some(Decimal::Comma) if self.comma => Ok(Type::Number(Decimal::Comma)),
            Some(_) => not_numbers(marked),
            // Only points that cannot be decimal marks, as in an IP address.
            None if !self.any_comma && !self.point => not_numbers(marked),
            None => Err(fault(marked, "is ambiguous").with_hint(
                "read the file with `table.read`; for numbers set `decimal: \",\"` or \
                 `decimal: \".\"`, and for labels list the column under `text`",
            )),
        }
    }
}

/// How the file as a whole writes numbers.
#[derive(Clone, Copy)]
pub(super) struct Proved {
    /// The one decimal mark that the columns prove, if they agree.
    mark: Option<Decimal>,
    /// Whether some number has both marks, and so groups its thousands.
    groups: bool,
}

impl Proved {
    pub fn by(columns: &[Evidence], separator: u8) -> Self {
        let mut marks = columns.iter().filter_map(|column| column.proves(separator));
        let mark = marks.next().filter(|first| marks.all(|mark| mark == *first));
        Self { mark, groups: columns.iter().any(|it| it.both_marks && it.is_numeric()) }
    }
}
