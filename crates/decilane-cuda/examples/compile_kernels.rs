//! Compiles `kernels/kernels.cu` to the PTX that the crate embeds. With `--check`, it fails instead
//! if that is out of date. NVRTC 12.0.140 must be on the library path: see `docs/gpu.md`.

use std::error::Error;
use std::fs;
use std::path::Path;

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts, sys};

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: this only loads NVIDIA's library.
    if !unsafe { sys::is_culib_present() } {
        return Err("NVRTC is not on the library path".into());
    }
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    let options = CompileOptions {
        arch: Some("compute_75"),
        options: vec!["--device-int128".into()],
        name: Some("kernels.cu".into()),
        ..Default::default()
    };
    let compiled = compile_ptx_with_opts(fs::read_to_string(kernels.join("kernels.cu"))?, options);
    if let Err(CompileError::CompileError { log, .. }) = &compiled {
        eprintln!("{}", log.to_string_lossy());
        return Err("the kernels do not compile".into());
    }
    let ptx = format!("// @generated from kernels.cu\n{}\n", compiled?.to_src().trim_end());
    let path = kernels.join("kernels.ptx");
    if std::env::args().nth(1).as_deref() != Some("--check") {
        fs::write(path, ptx)?;
    } else if fs::read_to_string(path)? != ptx {
        return Err("kernels.ptx is out of date; run this without --check".into());
    }
    Ok(())
}
