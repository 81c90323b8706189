//! The shared checks on a real GPU: `cargo test -p decilane-cuda --test gpu -- --ignored`.

mod checks;

macro_rules! tests {
    ($($check:ident),+) => {$(
        #[test]
        #[ignore = "needs a GPU"]
        fn $check() {
            checks::$check(&decilane_cuda::Gpu::open(0).unwrap());
        }
    )+};
}

checks::with_every_check!(tests);
