fn score(truth, prediction) {
    #{
        error: abs(truth.height - prediction.estimate) ** 1.5,
        size: ln(1 + truth.height),
        initial: prediction.guess.regex_find(`^\w`) == truth.species.sub_string(0, 1),
    }
}

fn finish(means) { #{ relative: means.error / means.size } }
