//! The kernels against the reference.

use super::{TIERS, Validated};

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn both_tiers_pass_the_self_test() {
    let validated = Validated::new();
    for tier in TIERS {
        assert_eq!(validated.gpu(tier).self_test().unwrap(), None, "{tier:?}");
    }
}
