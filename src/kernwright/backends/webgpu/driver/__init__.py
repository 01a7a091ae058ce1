"""Runs WGSL on an adapter, through the `webgpu.h` interface of the library that wgpu ships."""
