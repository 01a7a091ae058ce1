"""Rounding sizes up to what a device works in."""


def divide(size: int, parts: int) -> int:
    """Rounding up."""
    return -(-size // parts)


def power_of_two(size: int) -> int:
    """The least that is no less than `size`."""
    return 1 << (max(size, 1) - 1).bit_length()


def round_up(size: int, step: int) -> int:
    return divide(size, step) * step
