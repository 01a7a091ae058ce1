// Mish: x * tanh(softplus(x)).

override WORKGROUP_SIZE: u32 = 64;
override PER_THREAD: u32 = 4;

struct Sizes {
    count: u32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> sizes: Sizes;

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    for (var step = 0u; step < PER_THREAD; step++) {
        let at = (group.x * PER_THREAD + step) * WORKGROUP_SIZE + thread.x;
        if at < sizes.count {
            let grown = exp(min(x[at], 20.0));
            let square = grown * (grown + 2.0);
            out[at] = x[at] * square / (square + 2.0);
        }
    }
}
