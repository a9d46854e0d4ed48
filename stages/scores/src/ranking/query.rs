//! One query's metrics, as `trec_eval` defines them.

/// What is known of a retrieved document whose grade is above 0.
pub(super) struct Hit {
    /// Counted from 1.
    pub rank: usize,
    pub grade: f64,
}

pub(super) struct Query {
    /// By rising rank.
    pub hits: Vec<Hit>,
    /// All of its grades above 0, from the highest down.
    pub grades: Vec<f64>,
    /// The lowest grade that is relevant, which is above 0.
    pub least: f64,
}

fn discounted(rank: usize, grade: f64) -> f64 {
    grade / libm::log2(rank as f64 + 1.0)
}

impl Query {
    /// The metrics of [`OF_RANKINGS`](crate::names::OF_RANKINGS) over the first `cut` results.
    pub fn metrics(&self, cut: usize) -> [f64; 6] {
        let (mut found, mut first, mut precisions, mut gain) = (0.0, 0.0_f64, 0.0, 0.0);
        for Hit { rank, grade } in self.hits.iter().take_while(|hit| hit.rank <= cut) {
            gain += discounted(*rank, *grade);
            if *grade >= self.least {
                found += 1.0;
                first = first.max(1.0 / *rank as f64);
                precisions += found / *rank as f64;
            }
        }
        let ideal = (1..).zip(self.grades.iter().take(cut)).map(|it| discounted(it.0, *it.1)).sum();
        let relevant = self.grades.partition_point(|grade| *grade >= self.least) as f64;
        let share = |part: f64, whole: f64| if part == 0.0 { 0.0 } else { (part / whole).min(1.0) };
        [
            first,
            share(precisions, relevant),
            share(gain, ideal),
            share(found, relevant),
            found / cut as f64,
            f64::from(found > 0.0),
        ]
    }
}
