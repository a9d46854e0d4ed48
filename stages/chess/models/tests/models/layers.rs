//! Layers have the published sizes.

use arbiter_models::layers::{
    Attention, Embedding, LayerNorm, Linear, Positions, ResidualUnit, SwiGlu,
};
use arbiter_models::{Declared, count_parameters};

fn count(layers: &[Vec<Declared>]) -> usize {
    count_parameters(&layers.concat())
}

fn linear(inputs: usize, outputs: usize) -> Vec<Declared> {
    Linear::new("", inputs, outputs).tensors()
}

#[test]
fn the_published_theme_classifier_has_its_parameters() {
    let attention = Attention::new("", 64, 2, 64, Positions::None);
    let block = count(&[ResidualUnit::new("", 64, 320, 1, 0.0).tensors(), attention.tensors()]);
    let head = count(&[linear(64 * 64, 64), linear(64, 512), linear(512, 256), linear(256, 1616)]);
    assert_eq!(count(&[Embedding::new("", 13, 64).tensors()]) + 10 * block + head, 4_914_640);
}

#[test]
fn the_published_diffusion_transformer_has_its_parameters() {
    let attention =
        Attention::new("", 512, 16, 32, Positions::Rotary).without_biases().with_norms();
    let norm = LayerNorm::new("", 512).tensors();
    let block = [
        attention.tensors(),
        SwiGlu::new("", 512, 1536).tensors(),
        norm.clone(),
        norm,
        linear(512, 6 * 512),
    ];
    let start = [Embedding::new("", 151, 512).tensors(), linear(256, 512), linear(512, 512)];
    let end = [LayerNorm::without_weights().tensors(), linear(512, 2 * 512), linear(512, 151)];
    assert_eq!(count(&start) + 6 * count(&block) + count(&end), 31_001_751);
}
