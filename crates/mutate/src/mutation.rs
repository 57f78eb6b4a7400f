//! An input under mutation, and the few edits that all mutators are made of.

use core::ops::Range;

use crate::Rng;

/// What mutators can draw on beside the input. Each answer is a random one, or `None` if there is none.
pub trait Material {
    /// Another input.
    fn other(&self, rng: &mut Rng) -> Option<&[u8]>;
    /// A word of a dictionary.
    fn token(&self, rng: &mut Rng) -> Option<&[u8]>;
    /// A byte that the program looks for.
    fn symbol(&self, rng: &mut Rng) -> Option<u8>;
    /// Bytes of this input, and what the program compared them with.
    fn operands(&self, rng: &mut Rng) -> Option<(&[u8], &[u8])>;
}

/// For mutating an input by itself.
pub struct NoMaterial;

impl Material for NoMaterial {
    fn other(&self, _: &mut Rng) -> Option<&[u8]> {
        None
    }

    fn token(&self, _: &mut Rng) -> Option<&[u8]> {
        None
    }

    fn symbol(&self, _: &mut Rng) -> Option<u8> {
        None
    }

    fn operands(&self, _: &mut Rng) -> Option<(&[u8], &[u8])> {
        None
    }
}

pub struct Mutation<'a> {
    buffer: &'a mut [u8],
    len: usize,
    /// Edits are made near this place, or anywhere if there is none.
    pub(crate) focus: Option<usize>,
    /// If there are any, an edit without a focus is made near one of these.
    pub(crate) dwell_places: &'a [usize],
    pub(crate) last_place: usize,
    pub(crate) rng: &'a mut Rng,
    pub(crate) material: &'a dyn Material,
    on_resize: Option<&'a dyn Fn(Range<usize>, usize)>,
}

impl<'a> Mutation<'a> {
    /// The input is the first `len` bytes of the buffer, and may grow to fill it.
    pub fn new(buffer: &'a mut [u8], len: usize, rng: &'a mut Rng, material: &'a dyn Material) -> Self {
        Self {
            len: len.min(buffer.len()),
            buffer,
            focus: None,
            dwell_places: &[],
            last_place: 0,
            rng,
            material,
            on_resize: None,
        }
    }

    /// Makes the next edit near this place.
    pub fn focus_on(&mut self, place: usize) {
        self.focus = Some(place);
    }

    /// Makes all edits at or next to these places.
    pub fn dwell_on(&mut self, places: &'a [usize]) {
        self.dwell_places = places;
    }

    /// Tells of each edit that moves bytes: the range that it replaces, and that range's new length.
    pub fn on_resize(&mut self, tell: &'a dyn Fn(Range<usize>, usize)) {
        self.on_resize = Some(tell);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Puts back what the original has at these places, as far as both reach.
    pub fn restore(&mut self, original: &[u8], places: &[u32]) {
        for at in places.iter().map(|&at| at as usize).filter(|&at| at < self.len.min(original.len())) {
            self.buffer[at] = original[at];
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// How many bytes can be added.
    pub(crate) fn room(&self) -> usize {
        self.buffer.len() - self.len
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.len]
    }

    /// Where to edit `width` bytes; a width of 0 gives a place to insert at.
    pub(crate) fn place(&mut self, width: usize) -> Option<usize> {
        let last = self.len.checked_sub(width)?;
        let is_close = !self.dwell_places.is_empty() && !self.rng.one_in(4);
        let dwell_place = || {
            (!self.dwell_places.is_empty())
                .then(|| self.dwell_places[self.rng.below(self.dwell_places.len())])
        };
        self.last_place = match self.focus.or_else(dwell_place) {
            Some(focus) if is_close => focus.saturating_sub(self.rng.below(width.min(8))).min(last),
            None => self.rng.below(last + 1),
            Some(focus) => {
                // Parsers read forwards, so what follows the focus matters more than what precedes it.
                let step = self.rng.magnitude(31) - 1;
                let place = if self.rng.one_in(3) { focus.saturating_sub(step) } else { focus + step };
                if place <= last { place } else { last.saturating_sub(self.rng.below(8)) }
            }
        };
        Some(self.last_place)
    }

    /// `width` bytes to overwrite.
    pub(crate) fn field(&mut self, width: usize) -> Option<&mut [u8]> {
        let at = self.place(width)?;
        Some(&mut self.buffer[at..at + width])
    }

    /// A range to edit, mostly short and never empty.
    pub(crate) fn span(&mut self) -> Option<Range<usize>> {
        let at = self.place(1)?;
        Some(at..at + self.rng.length(self.len - at))
    }

    /// Makes the range `len` bytes long, moving what follows, and returns it to be filled. Whatever of the
    /// range fits stays in it.
    pub(crate) fn resize(&mut self, range: Range<usize>, len: usize) -> Option<&mut [u8]> {
        if len > range.len() + self.room() {
            return None;
        }
        if len != range.len() {
            self.buffer.copy_within(range.end..self.len, range.start + len);
            self.len = self.len - range.len() + len;
            self.on_resize.inspect(|tell| tell(range.clone(), len));
        }
        Some(&mut self.buffer[range.start..range.start + len])
    }

    pub(crate) fn replace(&mut self, range: Range<usize>, with: &[u8]) -> Option<()> {
        if self.buffer[range.clone()] == *with {
            return None;
        }
        self.resize(range, with.len())?.copy_from_slice(with);
        Some(())
    }
}
