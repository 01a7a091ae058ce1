"""Prints the thread-level IR as portable WGSL."""

from kernwright.backends.webgpu.wgsl.module import for_wgpu, print_shader

__all__ = ["for_wgpu", "print_shader"]
