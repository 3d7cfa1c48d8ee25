//! Who made an MPI library, and which release it is, from its own account.

use crate::LauncherKind;

pub const OPEN_MPI: &str = "Open MPI";
pub const MPICH: &str = "MPICH";
pub const INTEL_MPI: &str = "Intel MPI";
pub const MVAPICH: &str = "MVAPICH";
pub const CRAY_MPICH: &str = "Cray MPICH";

/// By a word in the first line of `MPI_Get_library_version`. The first match names the vendor.
const BY_WORD: &[(&str, &str)] = &[
    ("Open MPI", OPEN_MPI),
    ("Intel", INTEL_MPI),
    ("MVAPICH", MVAPICH),
    ("CRAY", CRAY_MPICH),
    ("MPICH", MPICH),
];

pub fn has_mpich_abi(vendor: &str) -> bool {
    [MPICH, INTEL_MPI, MVAPICH, CRAY_MPICH].contains(&vendor)
}

/// The kind of `mpiexec` that a vendor ships. Cray leaves launching to Slurm or PALS.
pub fn launcher_kind(vendor: &str) -> LauncherKind {
    match vendor {
        OPEN_MPI => LauncherKind::OpenMpi,
        MPICH | INTEL_MPI | MVAPICH => LauncherKind::Hydra,
        _ => LauncherKind::Other,
    }
}

pub fn name_and_version(description: &str) -> (String, String) {
    let first_line = description.lines().next().unwrap_or_default();
    let known = BY_WORD.iter().find(|(word, _)| first_line.contains(word));
    let name = known.map(|(_, name)| *name);
    let name = name.or(first_line.split_whitespace().next());
    let words = first_line
        .split([' ', '\t', ',', ':'])
        .map(|word| word.trim_start_matches('v'));
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let mut version = numbers.next().unwrap_or("unknown").to_owned();
    // Until 2021, Intel wrote "2019 Update 7".
    if let Some(update) = numbers.next().filter(|_| first_line.contains(" Update ")) {
        version = format!("{version}.{update}");
    }
    (name.unwrap_or("unknown").into(), version)
}

#[cfg(test)]
mod tests {
    #[test]
    fn vendors_and_releases_are_read_from_version_texts() {
        for (text, vendor, version) in [
            (
                "Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4",
                "Open MPI",
                "4.1.4",
            ),
            (
                "MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7",
                "MPICH",
                "4.0.2",
            ),
            (
                "Intel(R) MPI Library 2021.10 for Linux* OS",
                "Intel MPI",
                "2021.10",
            ),
            (
                "Intel(R) MPI Library 2019 Update 7 for Linux* OS",
                "Intel MPI",
                "2019.7",
            ),
            ("MVAPICH2 Version      :\t2.3.7", "MVAPICH", "2.3.7"),
            (
                "MVAPICH Version:        4.1\nMVAPICH Release date:",
                "MVAPICH",
                "4.1",
            ),
            (
                "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)",
                "Cray MPICH",
                "8.1.25.17",
            ),
            ("", "unknown", "unknown"),
        ] {
            assert_eq!(
                super::name_and_version(text),
                (vendor.into(), version.into())
            );
        }
    }
}
