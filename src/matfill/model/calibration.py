from matfill.errors import InputError


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"`level=` is a probability between 0 and 1, such as 0.9, not {level!r}")
    return level
