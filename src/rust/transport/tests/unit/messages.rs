use super::tree;

#[test]
fn a_broadcast_reaches_each_rank_once_from_the_parent_that_it_expects() {
    let small = (1..=70).flat_map(|size| (0..size).map(move |root| (size, root)));
    for (size, root) in small.chain([(1024, 0), (10_001, 5_000), (10_001, 10_000)]) {
        let (mut reached, mut level, mut depth) = (Vec::new(), vec![root], 0);
        while !level.is_empty() {
            assert!(depth <= i32::ilog2(size), "too deep for {size} ranks");
            for rank in std::mem::take(&mut level) {
                reached.push(rank);
                for child in tree(rank, size, root).1 {
                    assert_eq!(tree(child, size, root).0, rank);
                    level.push(child);
                }
            }
            depth += 1;
        }
        reached.sort();
        assert_eq!(reached, Vec::from_iter(0..size), "from root {root}");
    }
}

#[test]
fn the_largest_communicator_does_not_overflow() {
    let (size, root) = (i32::MAX, i32::MAX - 1);
    assert_eq!(tree(root, size, root).1, [0, 1]);
    assert_eq!(tree(root - 1, size, root), (size / 2 - 2, vec![]));
}
