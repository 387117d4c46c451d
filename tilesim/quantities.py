"""Counts, sizes and times, as every message and report writes them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def byte_size(count: float) -> str:
    """Such as `1.5 KiB`."""
    if count < 1024:
        return f"{count:.0f} B"
    amount, unit = _in_handy_unit(count)
    return f"{amount.removesuffix('.0')} {unit}"


def exact_size(count: float) -> str:
    """Such as `1,536 bytes (1.5 KiB)`."""
    if count < 1024:
        return f"{count:,.0f} bytes"
    amount, unit = _in_handy_unit(count)
    return f"{count:,.0f} bytes ({amount} {unit})"


def elapsed(cycles: int, microseconds: float) -> str:
    return f"{cycles:,} cycles, {microseconds:,.2f} microseconds"


def _in_handy_unit(count: float) -> tuple[str, str]:
    scale, unit = (2**30, "GiB") if count >= 2**30 else (2**20, "MiB") if count >= 2**20 else (2**10, "KiB")
    return f"{count / scale:,.1f}", unit
