//! A batch of inputs.

/// Inputs to run in order, stored end to end.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Batch {
    pub fn of(input: &[u8]) -> Self {
        Self::from_iter([input])
    }

    pub fn push(&mut self, input: &[u8]) {
        self.bytes.extend_from_slice(input);
        self.ends.push(self.bytes.len());
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The length of all inputs together.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.start(index)..self.ends[index]]
    }

    pub fn get_mut(&mut self, index: usize) -> &mut [u8] {
        let start = self.start(index);
        &mut self.bytes[start..self.ends[index]]
    }

    /// The bytes of as many inputs from `first` on as the limits allow, and where each ends in them.
    pub fn part(
        &self,
        first: usize,
        max_inputs: usize,
        max_bytes: usize,
    ) -> (&[u8], impl ExactSizeIterator<Item = usize>) {
        let start = self.start(first);
        let ends = &self.ends[first..self.len().min(first + max_inputs)];
        let ends = &ends[..ends.partition_point(|end| end - start <= max_bytes)];
        (&self.bytes[start..ends.last().copied().unwrap_or(start)], ends.iter().map(move |end| end - start))
    }

    /// At most `count` of the inputs, spread evenly.
    pub fn spread(&self, count: usize) -> Self {
        self.iter().step_by(self.len().div_ceil(count).max(1)).collect()
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Batch {
    fn from_iter<I: IntoIterator<Item = T>>(inputs: I) -> Self {
        let mut batch = Self::default();
        inputs.into_iter().for_each(|input| batch.push(input.as_ref()));
        batch
    }
}
