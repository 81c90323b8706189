//! With the machine's own driver, or none.

use decilane_cuda::Gpu;
use decilane_dtype::ErrorKind;

#[test]
fn a_device_that_cannot_be_opened_is_an_error() {
    let error = Gpu::open(9999).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.message().contains("CUDA"), "{error}");
}
