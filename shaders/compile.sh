#!/bin/sh
# Compiles the shaders into spirv/ and records the hashes of both in manifest.sha256.
# Needs spirv-val, and a glslc that knows GL_KHR_cooperative_matrix.
set -eu
cd "$(dirname "$0")"
export LC_ALL=C
for source in *.comp; do
    case $source in
        coop_*) target=vulkan1.3 ;;
        *) target=vulkan1.1 ;;
    esac
    binary=spirv/${source%.comp}.spv
    # No -O: the optimiser rejects some newer capabilities, and drivers optimise anyway.
    glslc -Werror --target-env=$target "$source" -o "$binary"
    spirv-val --target-env $target "$binary"
done
sha256sum -- *.comp *.glsl spirv/*.spv > manifest.sha256
