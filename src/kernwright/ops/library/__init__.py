"""The built-in ops, a package for each family.

A family's `OPS` says where each op is defined, and its `functions` are those of `kw.ops`. Neither
imports a kernel, so an op is loaded only when it is first asked for.
"""
