//! Arguments that have no effect on a shape, but that PyTorch checks.

use super::run;
use crate::engine::Reason;

#[test]
fn a_setting_that_pytorch_refuses_is_refused() {
    for (refused, accepted) in [
        ("F.avg_pool2d(x, 2, divisor_override=0)", "F.avg_pool2d(x, 2, divisor_override=-1)"),
        ("F.avg_pool3d(x.float(), 1, 1, 0, False, True, 0)", "F.avg_pool3d(x.float(), 1, 1, 0, False, True, 2)"),
        ("nn.AvgPool2d(2, divisor_override=0)(x)", "nn.AvgPool2d(2, divisor_override=3)(x)"),
        ("F.softshrink(x, -0.5)", "F.hardshrink(x, -0.5)"),
        ("F.softshrink(x, 1e5)", "F.softshrink(x.float(), 1e5)"),
        ("F.celu(x, 0)", "F.elu(x, 0)"),
        ("torch.remainder(2, 3)", "torch.remainder(2, x)"),
    ] {
        let reason =
            |program| run("f16[1, 1, 2, 2]", &[], &[], program).unwrap().value.err().map(|error| error.reason());
        assert_eq!(reason(refused), Some(Reason::InvalidOpArgument), "{refused}");
        assert_eq!(reason(accepted), None, "{accepted}");
    }
}
