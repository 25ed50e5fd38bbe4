//! A convolution over many short rows. The program knows nothing of Cliffless.
mod libtorch;

use libtorch::Tensor;
use std::time::Instant;

const CALLS: u32 = 20;

fn main() {
    // Whole numbers, so that every algorithm gives the same sum.
    let input = Tensor::from_fn([3300, 16, 30], |i| (i % 7) as f32);
    let weight = Tensor::from_fn([20, 16, 5], |i| (i % 3) as f32);

    let start = Instant::now();
    let mut output = input.conv1d(&weight);
    for _ in 1..CALLS {
        output = input.conv1d(&weight);
    }
    eprintln!("{:.2?} a call", start.elapsed() / CALLS);

    let sum: f64 = output.values().iter().map(|&value| f64::from(value)).sum();
    println!("{sum}");
}
