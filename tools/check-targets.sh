#!/usr/bin/env bash
# Checks that the Rust crates compile for other systems, with conda-forge's Rust (about 500 MB).
# Nothing is linked or run, and the package's C files are not compiled.
#
# usage: tools/check-targets.sh [TARGET...]    Arm Linux, and macOS on Arm and Intel, by default
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
if [[ ${1:-} == -* ]]; then show_help && exit; fi
(($#)) || set -- aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-apple-darwin

need_r
conda_install cross rust "${@/#/rust-std-}" ||
  give_up "Could not install Rust for $*; this needs micromamba."

for target in "$@"; do
  say "Checking $target"
  PATH=$RMPI_CONDA_ROOT/cross/bin:$PATH CARGO_TARGET_DIR=$RMPI_LOCAL/cross RUSTFLAGS="-D warnings" \
    cargo check --quiet --locked --workspace --target "$target" \
    --config 'target.x86_64-unknown-linux-gnu.linker="cc"' --manifest-path "$RMPI_ROOT/src/rust/Cargo.toml"
done
say "The crates compile for: $*"
