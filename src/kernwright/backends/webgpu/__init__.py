"""WebGPU: `wgsl` prints thread-level IR, and `driver` runs shaders through wgpu."""
