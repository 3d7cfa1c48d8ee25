//! A count of the warnings that tasks have raised. Its size has a bound, however many they are.

use std::collections::BTreeSet;

/// Warnings with any further text are only counted.
const MOST_TEXTS: usize = 5;

#[derive(Debug, PartialEq, Eq)]
pub struct Warning {
    /// Empty for all those whose text is not kept.
    pub text: String,
    pub count: usize,
    pub ranks: BTreeSet<i32>,
}

/// In the order in which the texts first came.
#[derive(Default)]
pub struct Warnings(Vec<Warning>);

impl Warnings {
    pub fn add(&mut self, text: &str, count: usize, rank: i32) {
        let place_of = |text: &str| self.0.iter().position(|known| known.text == text);
        let kept = self.0.iter().filter(|known| !known.text.is_empty()).count();
        let has_room = kept < MOST_TEXTS || place_of(text).is_some();
        let text = if has_room { text } else { "" };
        let place = place_of(text).unwrap_or(self.0.len());
        if place == self.0.len() {
            let (text, count, ranks) = (text.into(), 0, BTreeSet::new());
            self.0.push(Warning { text, count, ranks });
        }
        self.0[place].count += count;
        self.0[place].ranks.insert(rank);
    }

    #[inline]
    pub fn take(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_warning_is_counted_though_few_texts_are_kept() {
        let mut warnings = Warnings::default();
        for number in (0..100).chain(0..100) {
            warnings.add(&number.to_string(), 2, number % 2);
        }
        let all = warnings.take();
        let counts = Vec::from_iter(all.iter().map(|one| (&one.text[..], one.count)));
        let expected = [("0", 4), ("1", 4), ("2", 4), ("3", 4), ("4", 4), ("", 380)];
        assert_eq!(counts, expected);
        assert_eq!(
            (&all[1].ranks, &all[5].ranks),
            (&[1].into(), &[0, 1].into())
        );
        assert_eq!(warnings.take(), []);
    }
}
