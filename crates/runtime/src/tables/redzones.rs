//! FuZZan's red-black tree: one node per redzone, ordered by address. An address in no node is valid.

use core::cell::Cell;
use core::ops::Range;

use intrusive_collections::{Bound, KeyAdapter, RBTree, RBTreeLink, UnsafeRef, intrusive_adapter};

use super::slab::Slab;

pub struct Node {
    link: RBTreeLink,
    /// Nodes never overlap, so either end can move without changing their order.
    start: Cell<usize>,
    end: Cell<usize>,
    tag: Cell<u8>,
}

intrusive_adapter!(ByStart = UnsafeRef<Node>: Node { link => RBTreeLink });

impl KeyAdapter<'_> for ByStart {
    type Key = usize;

    fn get_key(&self, node: &Node) -> usize {
        node.start.get()
    }
}

pub struct Redzones {
    tree: RBTree<ByStart>,
    pub nodes: Slab<Node>,
    /// The first node that is in no tree; its `start` is the address of the next, or 0.
    free_list: usize,
    /// The valid ranges that searches found last. Accesses come in streaks, often between a few objects.
    gaps: [Range<usize>; 4],
    next_gap: usize,
}

impl Redzones {
    pub const fn new(nodes: Slab<Node>) -> Self {
        Self { tree: RBTree::new(ByStart::NEW), nodes, free_list: 0, gaps: [const { 0..0 }; 4], next_gap: 0 }
    }

    /// The first address of `range` that lies in a redzone, and that redzone's tag.
    #[inline(always)]
    pub fn search(&mut self, range: Range<usize>) -> Option<(usize, u8)> {
        if self.gaps.iter().any(|gap| gap.start <= range.start && range.end <= gap.end) || range.is_empty() {
            return None;
        }
        self.search_tree(range)
    }

    fn search_tree(&mut self, range: Range<usize>) -> Option<(usize, u8)> {
        let cursor = self.tree.upper_bound(Bound::Included(&range.start));
        let (before, after) = (cursor.get(), cursor.peek_next().get());
        if let Some(node) = before.filter(|node| node.end.get() > range.start) {
            return Some((range.start, node.tag.get()));
        }
        if let Some(node) = after.filter(|node| node.start.get() < range.end) {
            return Some((node.start.get(), node.tag.get()));
        }
        self.gaps[self.next_gap] =
            before.map_or(0, |node| node.end.get())..after.map_or(usize::MAX, |node| node.start.get());
        self.next_gap = (self.next_gap + 1) % self.gaps.len();
        None
    }

    /// Makes `range` a redzone, whatever it was.
    pub fn insert(&mut self, range: Range<usize>, tag: u8) {
        if range.is_empty() {
            return;
        }
        self.remove(range.clone());
        for gap in self.gaps.iter_mut().filter(|gap| gap.start < range.end && range.start < gap.end) {
            *gap = 0..0;
        }
        let before = self.tree.upper_bound(Bound::Excluded(&range.start));
        match before.get().filter(|node| node.end.get() == range.start && node.tag.get() == tag) {
            Some(node) => node.end.set(range.end),
            None => self.add(range, tag),
        }
    }

    /// Makes `range` valid. A redzone that reaches beyond it is cut, or split in two.
    pub fn remove(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let mut cursor = self.tree.upper_bound_mut(Bound::Excluded(&range.start));
        if let Some(node) = cursor.get().filter(|node| node.end.get() > range.start) {
            let (end, tag) = (node.end.replace(range.start), node.tag.get());
            if end > range.end {
                return self.add(range.end..end, tag);
            }
        }
        cursor.move_next();
        while let Some(node) = cursor.get().filter(|node| node.start.get() < range.end) {
            if node.end.get() > range.end {
                return node.start.set(range.end);
            }
            if let Some(node) = cursor.remove() {
                node.start.set(self.free_list);
                self.free_list = UnsafeRef::into_raw(node) as usize;
            }
        }
    }

    fn add(&mut self, range: Range<usize>, tag: u8) {
        let new = Node {
            link: RBTreeLink::new(),
            start: range.start.into(),
            end: range.end.into(),
            tag: tag.into(),
        };
        let mut node = self.free_list as *mut Node;
        if node.is_null() {
            let index = self.nodes.push(new).expect("the nodes' room outlasts any memory limit");
            node = (self.nodes.span().start as *mut Node).wrapping_add(index);
        } else {
            // SAFETY: a free node is part of the slab and of no tree.
            self.free_list = unsafe { node.replace(new) }.start.get();
        }
        // SAFETY: the slab never moves a node, and outlives the tree.
        self.tree.insert(unsafe { UnsafeRef::from_raw(node) });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tables::slab::room;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_tree_agrees_with_a_tag_per_byte(
            steps in prop::collection::vec((0..400usize, 0..60usize, 0..4u8, 0..400usize, 0..20usize), 200),
        ) {
            let mut memory = vec![0; 1 << 12];
            // SAFETY: the memory outlives the tree, and nothing else uses it.
            let mut tree = Redzones::new(unsafe { Slab::new(room(&mut memory)) });
            let mut tags = [0; 460];
            for (start, len, tag, asked, asked_len) in steps {
                tags[start..start + len].fill(tag);
                match tag {
                    0 => tree.remove(start..start + len),
                    _ => tree.insert(start..start + len, tag),
                }
                for range in [asked..asked + asked_len, start..start + 1] {
                    let expected = range.clone().map(|at| (at, tags[at])).find(|&(_, tag)| tag != 0);
                    prop_assert_eq!(tree.search(range), expected);
                }
            }
        }
    }
}
