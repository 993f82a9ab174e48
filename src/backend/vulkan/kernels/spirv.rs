//! Writes the values of specialisation constants into a shader's code.
//!
//! Older MoltenVK keeps the default of any constant that sizes an array, and computes wrongly without an error.

use std::collections::HashMap;

const HEADER_WORDS: usize = 5;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_DECORATE: u32 = 71;
const SPEC_ID: u32 = 1;

/// `constants` are ids and values.
pub(super) fn set_defaults(code: &mut [u32], constants: &[(u32, usize)]) {
    let (mut rest, mut values) = (&mut code[HEADER_WORDS..], HashMap::new());
    while let Some(&first) = rest.first() {
        let instruction = rest.split_off_mut(..first as usize >> 16).expect("the code has passed spirv-val");
        // Decorations come before all constants.
        match (first & 0xFFFF, instruction) {
            (OP_DECORATE, &mut [_, result, SPEC_ID, id]) => {
                values.extend(constants.iter().find(|constant| constant.0 == id).map(|&(_, value)| (result, value)));
            }
            (OP_SPEC_CONSTANT, [_, _, result, default]) => {
                *default = values.get(result).map_or(*default, |&value| value as u32);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::vulkan::kernels::shaders::tile;

    #[test]
    fn only_the_named_defaults_change() {
        let original: Vec<u32> = bytemuck::pod_collect_to_vec(include_bytes!("../../../../shaders/spirv/gemm.spv"));
        let mut code = original.clone();
        set_defaults(&mut code, &[(tile::STEP, 48), (tile::SHARED_LINES, 777), (1000, 1)]);
        let mut changes = Vec::from_iter(original.into_iter().zip(code).filter(|(old, new)| old != new));
        changes.sort();
        assert_eq!(changes, [(64, 48), (2304, 777)]);
    }
}
