//! Facts as rows of a sparse matrix.

/// One column's amount, in 16 bits: training keeps about 1,000 of them for each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact(i16);

const AMOUNT_BITS: u32 = 4;
/// The amount that stands for 1, so that halves can be told.
const UNIT: i32 = 2;
const MOST: i32 = (1 << (AMOUNT_BITS - 1)) - 1;

impl Fact {
    /// The column that it fills.
    #[inline]
    pub fn column(self) -> u32 {
        u32::from(self.0.cast_unsigned() >> AMOUNT_BITS)
    }

    /// Its value there: a multiple of a half from -3.5 to 3.5, and never 0.
    #[inline]
    pub fn value(self) -> f32 {
        let spare = i16::BITS - AMOUNT_BITS;
        f32::from(self.0 << spare >> spare) / UNIT as f32
    }
}

/// One way to sort things: the class that this one falls in, and the number of classes.
#[derive(Clone, Copy)]
pub(super) struct Class(pub usize, pub usize);

impl Class {
    pub fn flag(set: bool) -> Self {
        Self(usize::from(set), 2)
    }

    /// 0, 1 and so on; the last of `classes` takes all the rest.
    pub fn count(count: usize, classes: usize) -> Self {
        Self(count.min(classes - 1), classes)
    }

    /// How many of the rising `steps` are at most `value`.
    pub fn ladder(value: i32, steps: &[i32]) -> Self {
        Self(steps.iter().filter(|step| **step <= value).count(), steps.len() + 1)
    }
}

/// Writes rows of facts. Each call takes the next columns, so every row must make the same calls.
#[derive(Default)]
pub(super) struct Sheet {
    pub facts: Vec<Fact>,
    /// If it is wanted, the name and the number of columns of each call.
    pub layout: Option<Vec<(&'static str, usize)>>,
    next: usize,
}

impl Sheet {
    pub fn with_layout() -> Self {
        Self { layout: Some(Vec::new()), ..Self::default() }
    }

    pub fn end_row(&mut self) {
        self.next = 0;
    }

    /// A column for each combination of classes, with a 1 in that of `classes`.
    #[inline]
    pub fn class<const N: usize>(&mut self, name: &'static str, classes: [Class; N]) {
        self.class_if(name, true, classes);
    }

    /// The same, all zero unless `applies`.
    #[inline]
    pub fn class_if<const N: usize>(
        &mut self,
        name: &'static str,
        applies: bool,
        classes: [Class; N],
    ) {
        let (place, size) = classes
            .iter()
            .fold((0, 1), |(place, size), Class(at, of)| (place * of + at, size * of));
        if applies {
            self.put(place, UNIT);
        }
        self.close(name, size);
    }

    /// `size` columns, with a 1 in each of `places`. One that is listed twice counts twice.
    #[inline]
    pub fn each(&mut self, name: &'static str, size: usize, places: impl Iterator<Item = usize>) {
        places.for_each(|place| self.put(place, UNIT));
        self.close(name, size);
    }

    /// A column for each of `counts`, which stop at 3.5 either way.
    #[inline]
    pub fn counts(&mut self, name: &'static str, counts: impl IntoIterator<Item = i32>) {
        self.halves(name, counts.into_iter().map(|count| count * UNIT));
    }

    /// The same for numbers that range wider, each of which counts a half.
    #[inline]
    pub fn halves(&mut self, name: &'static str, halves: impl IntoIterator<Item = i32>) {
        let mut size = 0;
        for amount in halves {
            if amount != 0 {
                self.put(size, amount.clamp(-MOST, MOST));
            }
            size += 1;
        }
        self.close(name, size);
    }

    #[inline]
    fn put(&mut self, place: usize, amount: i32) {
        let column = ((self.next + place) << AMOUNT_BITS) as i32;
        self.facts.push(Fact((column | (amount & ((1 << AMOUNT_BITS) - 1))) as i16));
    }

    #[inline]
    fn close(&mut self, name: &'static str, size: usize) {
        self.next += size;
        if let Some(layout) = &mut self.layout {
            layout.push((name, size));
        }
    }
}
