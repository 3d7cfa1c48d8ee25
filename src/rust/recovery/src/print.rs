//! Writing to the job's output. Output that nobody reads is no reason to fail.

use std::io::Write;

use rmpi_mpi::process::flush_output;

/// Writes a line to the job's output in one piece.
pub fn print_line(text: &[u8]) {
    let line = [text.strip_suffix(b"\n").unwrap_or(text), b"\n"].concat();
    flush_output();
    let _ = std::io::stdout().lock().write_all(&line);
}

pub fn say(text: &str) {
    let _ = std::io::stderr().write_all(format!("Rmpi.rs: {text}\n").as_bytes());
}
