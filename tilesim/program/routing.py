"""Who sends to whom in a reduce."""

from tilesim.errors import InputError, suggest

FORMS = ("owner", "tree")


def reduce_route(rank: int, size: int, form: str) -> tuple[list[int], tuple[int, int] | None]:
    """The part that `rank` plays when `size` ranks reduce onto rank 0, in the form "owner" or "tree".

    Gives the ranks that it receives from, in order, and then `(rank, round)` for its one send,
    which is None on rank 0. `owner` takes one round. In round r of `tree`, an odd multiple of 2**r
    sends to the rank 2**r below it.
    """
    if form not in FORMS:
        raise InputError("unknown_form", f"There is no reduce form {form!r}. {suggest(form, FORMS)}")
    if form == "owner":
        return ([], (0, 0)) if rank else (list(range(1, size)), None)
    stride = rank & -rank
    rounds = stride.bit_length() - 1 if rank else (size - 1).bit_length()
    senders = [rank + 2**r for r in range(rounds) if rank + 2**r < size]
    return senders, (rank - stride, rounds) if rank else None
