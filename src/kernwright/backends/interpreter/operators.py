"""Python's operator methods, routed to two that a subclass supplies."""

from collections.abc import Callable
from typing import Any


def _forward(name: str) -> Callable[["Operators", object], Any]:
    return lambda self, other: self.combine(name, self, other)


def _reflected(name: str) -> Callable[["Operators", object], Any]:
    return lambda self, other: self.combine(name, other, self)


def _prefix(name: str) -> Callable[["Operators"], Any]:
    return lambda self: self.apply(name)


class Operators:
    """With no in-place methods, `+=` rebinds, as the language says."""

    __slots__ = ()
    # NumPy scalars on the left then defer to the reflected methods.
    __array_ufunc__ = None

    @staticmethod
    def combine(name: str, left: object, right: object) -> Any:
        raise NotImplementedError

    def apply(self, name: str) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _forward("//"), _reflected("//")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __pow__, __rpow__ = _forward("**"), _reflected("**")
    __and__, __rand__ = _forward("&"), _reflected("&")
    __or__, __ror__ = _forward("|"), _reflected("|")
    __xor__, __rxor__ = _forward("^"), _reflected("^")
    __lshift__, __rlshift__ = _forward("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _forward(">>"), _reflected(">>")
    __lt__, __le__ = _forward("<"), _forward("<=")
    __gt__, __ge__ = _forward(">"), _forward(">=")
    __pos__, __neg__ = _prefix("+"), _prefix("-")
    __invert__, __abs__ = _prefix("~"), _prefix("abs")

    def __eq__(self, other: object) -> Any:
        return self.combine("==", self, other)

    def __ne__(self, other: object) -> Any:
        return self.combine("!=", self, other)
