//! Which ranks keep a copy of a rank's own state.

/// For each rank, the next `replicas` ranks around the ring, with those on further hosts first.
pub fn keepers(hosts: &[u64], replicas: usize) -> Vec<Vec<usize>> {
    let size = hosts.len();
    let ring = |rank: usize| (1..size).map(move |step| (rank + step) % size);
    // The n-th rank of one host prefers the n-th of the next, which spreads the load.
    let mut counts = std::collections::BTreeMap::new();
    let seat = |host| *counts.entry(host).and_modify(|n| *n += 1).or_insert(0);
    let seats: Vec<usize> = hosts.iter().map(seat).collect();
    let of_rank = |rank: usize| {
        let mut chosen: Vec<usize> = Vec::new();
        while chosen.len() < replicas.min(size - 1) {
            let cost = |&other: &usize| {
                let holders = chosen.iter().chain([&rank]);
                let copies_there = holders.filter(|&&holder| hosts[holder] == hosts[other]);
                let is_home = hosts[other] == hosts[rank];
                let is_off_seat = !is_home && seats[other] != seats[rank];
                (copies_there.count(), is_home, is_off_seat)
            };
            let candidates = ring(rank).filter(|other| !chosen.contains(other));
            chosen.extend(candidates.min_by_key(cost));
        }
        chosen
    };
    (0..size).map(of_rank).collect()
}

#[cfg(test)]
mod tests {
    use super::keepers;

    #[test]
    fn on_one_host_they_are_the_next_ranks() {
        assert_eq!(keepers(&[7; 4], 2), [[1, 2], [2, 3], [3, 0], [0, 1]]);
        assert_eq!(keepers(&[7; 2], 2), [[1], [0]]);
        assert_eq!(keepers(&[7], 2), [[0; 0]]);
    }

    #[test]
    fn copies_go_to_other_hosts_and_share_the_load() {
        assert_eq!(
            keepers(&[1, 1, 2, 2, 3, 3], 2),
            [[2, 4], [3, 5], [4, 0], [5, 1], [0, 2], [1, 3]]
        );
        assert_eq!(keepers(&[1, 1, 1, 2], 1), [[3], [3], [3], [0]]);
    }
}
