//! Serves orders for the program's own mutators, and gives them ours as `LLVMFuzzerMutate`.
//!
//! Orders go to a process that is never reset, so a mutator keeps its state.

use asiago_abi::{CUSTOM_CROSS_OVER, CUSTOM_MUTATOR, Order, RECORD_MUTANT};
use asiago_mutate::{Material, Mutation, Rng, Style};

use crate::serve::records;
use crate::sys;

type Mutator = unsafe extern "C" fn(*mut u8, usize, usize, u32) -> usize;
type CrossOver = unsafe extern "C" fn(*const u8, usize, *const u8, usize, *mut u8, usize, u32) -> usize;

/// As in libFuzzer, a mutant is mutated further, up to this many times.
const DEPTH: usize = 5;
const CROSS_OVER_ODDS: usize = 4;

/// The order that is being served.
static mut ORDER: *const Order = core::ptr::null();
static mut SEED: u64 = 0;

fn mutator() -> Option<Mutator> {
    optional!(LLVMFuzzerCustomMutator: Mutator)
}

fn cross_over() -> Option<CrossOver> {
    optional!(LLVMFuzzerCustomCrossOver: CrossOver)
}

/// For `Header::custom`.
pub fn defined() -> u32 {
    mutator().map_or(0, |_| CUSTOM_MUTATOR) | cross_over().map_or(0, |_| CUSTOM_CROSS_OVER)
}

/// A heap block, so that a mutator that overruns it is caught.
struct Block(*mut u8);

impl Block {
    fn new(size: usize) -> Self {
        // SAFETY: any size may be asked for.
        let block = unsafe { libc::calloc(size.max(1), 1) };
        if block.is_null() {
            sys::die("there is no memory for the custom mutator's input");
        }
        Self(block.cast())
    }

    /// The block must be large enough.
    unsafe fn fill(&self, bytes: &[u8]) -> usize {
        // SAFETY: the caller's care.
        unsafe { libc::memcpy(self.0.cast(), bytes.as_ptr().cast(), bytes.len()) };
        sys::mark_initialized(self.0 as usize, bytes.len());
        bytes.len()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it.
        unsafe { libc::free(self.0.cast()) }
    }
}

#[inline(never)]
pub fn serve(bytes: &[u8]) {
    let mut hints = [(&[][..], &[][..]); Order::MAX_HINTS];
    let Some(order) = Order::read(bytes, &mut hints) else { return };
    let (max_len, mut rng) = (order.max_len as usize, Rng::new(order.seed.into()));
    let parent = &order.parent[..order.parent.len().min(max_len)];
    let (mut current, mut previous, other) =
        (Block::new(max_len), Block::new(max_len), Block::new(order.other.len()));
    let (mut len, mut depth, mut made) = (0, 0, 0);
    // SAFETY: each block is as long as its callee is told, and the order outlives its use through `ORDER`.
    unsafe {
        (ORDER, SEED) = ((&raw const order).cast(), rng.word());
        other.fill(order.other);
        for _ in 0..order.count {
            if depth == 0 {
                (len, depth) = (current.fill(parent), rng.magnitude(DEPTH));
            }
            let seed = rng.word() as u32;
            len = match (mutator(), cross_over()) {
                (Some(mutate), cross) if cross.is_none() || !rng.one_in(CROSS_OVER_ODDS) => {
                    mutate(current.0, len, max_len, seed)
                }
                (_, Some(cross)) => {
                    core::mem::swap(&mut current, &mut previous);
                    cross(previous.0, len, other.0, order.other.len(), current.0, max_len, seed)
                }
                _ => 0,
            };
            // 0 says that the mutator could do nothing with this input.
            if (1..=max_len).contains(&len) {
                emit(core::slice::from_raw_parts(current.0, len));
                (depth, made) = (depth - 1, made + 1);
            } else {
                depth = 0;
            }
        }
        ORDER = core::ptr::null();
    }
    if made == 0 {
        // What libFuzzer runs then.
        emit(&b" "[..max_len.min(1)]);
    }
}

fn emit(mutant: &[u8]) {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    records::append(RECORD_MUTANT, [mutant.len() as u64].into_iter().chain(mutant.chunks(8).map(word)));
}

struct Hints<'a>(&'a [(&'a [u8], &'a [u8])]);

impl Material for Hints<'_> {
    /// The other inputs are in the form that only the custom mutator understands.
    fn other(&self, _: &mut Rng) -> Option<&[u8]> {
        None
    }

    fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(self.0).map(|&(_, new)| new).filter(|token| !token.is_empty())
    }

    fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        self.token(rng)?.first().copied()
    }

    fn operands(&self, rng: &mut Rng) -> Option<(&[u8], &[u8])> {
        rng.pick(self.0).copied().filter(|(old, new)| !old.is_empty() && !new.is_empty())
    }
}

export! {
    fn LLVMFuzzerMutate(data: *mut u8, len: usize, max_len: usize) -> usize {
        if max_len == 0 {
            return 0;
        }
        sys::mark_initialized(data as usize, max_len);
        let buffer = core::slice::from_raw_parts_mut(data, max_len);
        let (mut rng, hints) = (Rng::new(SEED), Hints(ORDER.as_ref().map_or(&[], |order| order.hints)));
        let style = [Style::Havoc, Style::Overwrite, Style::Splice][rng.below(3)];
        let mut mutation = Mutation::new(buffer, len, &mut rng, &hints);
        mutation.once(if len == 0 { Style::Havoc } else { style });
        let len = mutation.bytes().len();
        SEED = rng.word();
        if len == 0 {
            *data = rng.byte();
        }
        len.max(1)
    }
}
