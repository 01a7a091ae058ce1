"""Kernels, arrays, launches and devices."""
