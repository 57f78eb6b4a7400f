//! Finds many short patterns in one input.

/// Of a longer input, only this much around the focus is searched.
const WINDOW: usize = 1 << 17;

/// How many places with the right byte are looked at for one pattern.
const MOST_PROBES: usize = 2048;

pub struct Haystack<'a> {
    pub bytes: &'a [u8],
    focus: usize,
    /// For each byte value, where it occurs, nearest to the focus first.
    places: Vec<Vec<u32>>,
}

impl<'a> Haystack<'a> {
    pub fn new(bytes: &'a [u8], focus: usize) -> Self {
        let mut haystack = Self { bytes, focus: focus.min(bytes.len()), places: vec![Vec::new(); 256] };
        for at in haystack.near_focus().take(WINDOW) {
            haystack.places[usize::from(bytes[at])].push(at as u32);
        }
        haystack
    }

    /// Every place, nearest to the focus first.
    pub fn near_focus(&self) -> impl Iterator<Item = usize> + use<> {
        let (focus, len) = (self.focus, self.bytes.len());
        let sides =
            move |step: usize| [Some(focus + step).filter(|&at| at < len), focus.checked_sub(step + 1)];
        (0..focus.max(len - focus)).flat_map(sides).flatten()
    }

    /// Where the pattern starts, nearest to the focus first. An empty one is found nowhere.
    pub fn find<'b>(&'b self, pattern: &'b [u8]) -> impl Iterator<Item = usize> + 'b {
        let places = |offset: usize| self.places[usize::from(pattern[offset])].as_slice();
        let rarest = (0..pattern.len()).min_by_key(|&offset| places(offset).len());
        let (offset, places) = rarest.map_or((0, &[][..]), |offset| (offset, places(offset)));
        let starts = places.iter().take(MOST_PROBES).filter_map(move |&at| (at as usize).checked_sub(offset));
        starts.filter(move |&start| self.bytes[start..].starts_with(pattern))
    }
}
