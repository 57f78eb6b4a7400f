//! Makes a string or buffer equal to another, where the program changes its bytes before it compares them.

use anyhow::Result;
use asiago_batch::Batch;

/// What the input has led to, and what that was compared with.
pub type Pair = (Vec<u8>, Vec<u8>);

/// Like [`Measure`](super::descent::Measure).
pub type Read<'a> = dyn FnMut(&Batch) -> Result<Vec<Option<Pair>>> + 'a;

/// Guesses at how the program changed a byte: each takes the input's byte, what it became and what it should.
const REPAIRS: [fn(u8, u8, u8) -> u8; 4] = [
    |_, _, wanted| wanted,
    |byte, got, wanted| byte.wrapping_add(wanted.wrapping_sub(got)),
    |byte, got, wanted| byte.wrapping_sub(wanted.wrapping_sub(got)),
    |byte, got, wanted| byte ^ got ^ wanted,
];

/// Lengthens the common start of the pair, step by step. `offsets` are the bytes that its first half depends on.
pub fn match_up(
    start: &[u8],
    offsets: &[usize],
    mut pair: Pair,
    max_len: usize,
    read: &mut Read,
) -> Result<()> {
    let mut point = start.to_vec();
    let Some(&first) = offsets.first() else { return Ok(()) };
    // A comparison may stop at the first difference, and so show no more sources. They are likely to go on in a row.
    let place = |index: usize| {
        offsets
            .get(index)
            .copied()
            .unwrap_or_else(|| offsets.last().unwrap_or(&first) + index + 1 - offsets.len())
    };
    while pair.0 != pair.1 {
        let done = progress(&pair);
        let mut better = None;
        for batch in [guesses(&point, &pair, place, max_len), every_value(&point, place(done), max_len)] {
            let pairs = batch.iter().zip(read(&batch)?).filter_map(|(input, pair)| Some((input, pair?)));
            let best = pairs.max_by_key(|(_, pair)| progress(pair)).filter(|(_, pair)| progress(pair) > done);
            better = best.map(|(input, pair)| (input.to_vec(), pair));
            if better.is_some() {
                break;
            }
        }
        let Some(step) = better else { break };
        (point, pair) = step;
    }
    Ok(())
}

fn progress((got, wanted): &Pair) -> usize {
    got.iter().zip(wanted).take_while(|(a, b)| a == b).count() + usize::from(got == wanted)
}

/// Each repair on all bytes at once, and cutting off what is too much.
fn guesses(point: &[u8], (got, wanted): &Pair, place: impl Fn(usize) -> usize, max_len: usize) -> Batch {
    let mut batch = Batch::default();
    for repair in REPAIRS {
        let mut input = point.to_vec();
        for (index, (&got, &wanted)) in got.iter().zip(wanted).enumerate() {
            if let Some(byte) = input.get_mut(place(index)) {
                *byte = repair(*byte, got, wanted);
            }
        }
        let end = |len: usize| place(len).min(input.len());
        let (got_end, wanted_end) = (end(got.len()), end(wanted.len()));
        batch.push(&input);
        if got.len() > wanted.len() {
            input.drain(wanted_end..got_end.max(wanted_end));
        } else {
            input.splice(got_end..got_end, wanted[got.len()..].iter().copied());
        }
        if input.len() != point.len() && input.len() <= max_len {
            batch.push(&input);
        }
    }
    batch
}

pub fn every_value(point: &[u8], at: usize, max_len: usize) -> Batch {
    if at >= max_len || at > point.len() {
        return Batch::default();
    }
    let with = |byte| [&point[..at], &[byte], point.get(at + 1..).unwrap_or(&[])].concat();
    (0..=u8::MAX).map(with).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn through_a_key_and_through_a_table() {
        type Change = fn(u8) -> u8;
        let changes: [(Change, usize); 2] = [(|byte| byte ^ 0x5a, 20), (|byte| byte.wrapping_mul(37), 2000)];
        for (change, most_runs) in changes {
            let pair =
                |input: &[u8]| (input[2..8].iter().map(|&byte| change(byte)).collect(), b"secret".to_vec());
            let (mut runs, mut is_solved) = (0, false);
            let mut read = |batch: &Batch| {
                runs += batch.len();
                is_solved |= batch.iter().map(pair).any(|(got, wanted): Pair| got == wanted);
                Ok(batch.iter().map(|input| Some(pair(input))).collect())
            };
            match_up(b"0123456789", &[2], pair(b"0123456789"), 64, &mut read).unwrap();
            assert!(is_solved && runs <= most_runs, "{runs} runs");
        }
    }
}
