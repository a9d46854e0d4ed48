//! Spark's INT96 times, which are too wide for any one of Arrow's units.

use arrow::array::ArrayData;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::basic::Type;
use parquet::schema::types::SchemaDescriptor;

use super::{Table, TableError, malformed};

pub(super) fn occurs(schema: &SchemaDescriptor) -> bool {
    schema.columns().iter().any(|column| column.physical_type() == Type::INT96)
}

/// Adds every time in `data` with its unit.
fn collect(data: &ArrayData, times: &mut Vec<(TimeUnit, i64)>) {
    if let DataType::Timestamp(unit, _) = data.data_type() {
        let rows = (0..data.len()).filter(|row| data.is_valid(*row));
        times.extend(rows.map(|row| (*unit, data.buffer::<i64>(0)[row])));
    }
    data.child_data().iter().for_each(|child| collect(child, times));
}

/// The finest unit that holds every time, given the file's parts as read in nanoseconds, in
/// microseconds and in milliseconds. A unit that is too fine wraps around; milliseconds never do.
pub(super) fn exact_unit(
    readings: [impl Iterator<Item = Result<Table, TableError>>; 3],
) -> Result<TimeUnit, TableError> {
    let [fine, coarse, coarsest] = readings.map(|parts| {
        parts.map(|part| {
            let mut times = Vec::new();
            part?.columns().for_each(|(_, array)| collect(&array.to_data(), &mut times));
            Ok::<_, TableError>(times)
        })
    });
    let (mut fit_nanos, mut fit_micros) = (true, true);
    for ((fine, coarse), coarsest) in fine.zip(coarse).zip(coarsest) {
        let times = fine?.into_iter().zip(coarse?).zip(coarsest?);
        // A time that has one unit in two readings is not INT96.
        for (((_, nanos), (_, micros)), (_, millis)) in times.filter(|((a, b), _)| a.0 != b.0) {
            fit_nanos &= (nanos / 1_000_000).abs_diff(millis) <= 1;
            fit_micros &=
                (micros / 1000).abs_diff(millis) <= 1 && micros.wrapping_mul(1000) == nanos;
        }
    }
    match (fit_nanos, fit_micros) {
        (true, _) => Ok(TimeUnit::Nanosecond),
        (_, true) => Ok(TimeUnit::Microsecond),
        _ => Err(malformed(
            "its INT96 times fit neither nanoseconds nor microseconds; save them as text",
        )),
    }
}
