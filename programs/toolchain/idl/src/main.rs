//! Writes a program's IDL, in today's form and in the legacy form that anchorpy reads.

use std::{env, fs, path::PathBuf};

use anchor_lang_idl::{build::IdlBuilder, convert::convert_idl_to_legacy};
use anyhow::{bail, Result};

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [program, current, legacy] = paths.as_slice() else {
        bail!("usage: write-idl PROGRAM_FOLDER IDL_FILE LEGACY_IDL_FILE");
    };
    let idl = IdlBuilder::new()
        .program_path(program.clone())
        .cargo_args(vec!["--locked".into(), "--lib".into()])
        .build()?;
    fs::write(current, serde_json::to_string_pretty(&idl)? + "\n")?;
    let converted = String::from_utf8(convert_idl_to_legacy(&idl)?)?;
    fs::write(legacy, converted + "\n")?;
    Ok(())
}
