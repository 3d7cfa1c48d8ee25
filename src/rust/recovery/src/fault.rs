//! Real deaths at chosen points, for trying out a job: `RMPI_FAULTS=rank,version,call,attempt`.

use rmpi_transport::{Error, Result};

use crate::print::say;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    /// The call's data have moved, but it has not returned.
    During,
    Load,
    /// A checkpoint's own files are written, but it is not renamed.
    Write,
    Rename,
    Recovery,
    /// The script has finished.
    End,
    /// All have agreed that the job has finished.
    Exit,
}

/// Rank, version, call and attempt.
pub type Place = [u64; 4];

/// `None` matches any number.
pub struct Faults(Vec<([Option<u64>; 4], Moment)>);

impl Faults {
    pub fn parse(text: &str) -> Result<Self> {
        let one = |fault: &str| {
            let fields: Vec<_> = fault.split(',').collect();
            let number = |index| match *fields.get(index)? {
                "*" => Some(None),
                field => str::parse(field).ok().map(Some),
            };
            let moment = match fields.get(4..)? {
                [] | ["before"] => Moment::Before,
                ["during"] => Moment::During,
                ["load"] => Moment::Load,
                ["write"] => Moment::Write,
                ["rename"] => Moment::Rename,
                ["recovery"] => Moment::Recovery,
                ["end"] => Moment::End,
                ["exit"] => Moment::Exit,
                _ => return None,
            };
            Some(([number(0)?, number(1)?, number(2)?, number(3)?], moment))
        };
        let faults = text.split([';', ' ']).filter(|fault| !fault.is_empty());
        let faults: Option<_> = faults.map(one).collect();
        faults.map(Self).ok_or_else(|| {
            Error::argument(format!(
                "RMPI_FAULTS must be a list of rank,version,call,attempt[,moment], not {text:?}"
            ))
        })
    }

    fn include(&self, place: Place, moment: Moment) -> bool {
        let fits =
            |(wanted, actual): (&Option<u64>, u64)| wanted.is_none_or(|wanted| wanted == actual);
        let mut faults = self.0.iter();
        faults.any(|fault| fault.1 == moment && fault.0.iter().zip(place).all(fits))
    }

    pub fn strike(&self, place: Place, moment: Moment) {
        if self.include(place, moment) {
            let [rank, version, call, attempt] = place;
            say(&format!(
                "RMPI_FAULTS kills rank {rank} at version {version}, call {call}, attempt {attempt}."
            ));
            rmpi_mpi::process::die();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_strikes_only_at_its_own_place_and_moment() {
        let faults = Faults::parse("1,2,3,0;0,*,*,1,recovery").unwrap();
        assert!(faults.include([1, 2, 3, 0], Moment::Before));
        assert!(!faults.include([1, 2, 3, 1], Moment::Before));
        assert!(!faults.include([1, 2, 3, 0], Moment::During));
        assert!(faults.include([0, 9, 9, 1], Moment::Recovery));
        for bad in [
            "1,2,3",
            "1,2,3,x",
            "1,2,3,4,never",
            "1,2,3,4,end,5",
            "-1,0,0,0",
        ] {
            assert!(Faults::parse(bad).is_err(), "{bad}");
        }
    }
}
