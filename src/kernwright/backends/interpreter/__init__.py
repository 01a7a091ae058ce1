"""Runs a kernel as plain Python on NumPy. It shares no lowering with the compilers."""

from kernwright.backends.interpreter.launch import interpret

__all__ = ["interpret"]
