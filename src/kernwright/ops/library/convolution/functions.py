"""The functions of `kw.ops` for this family."""

__all__: list[str] = []
