"""Refusing a command's options by the names under which the user typed them."""

from clipset.errors import InputError


def flag(name: str) -> str:
    """The option that sets a field or an argument."""
    return f"--{name.replace('_', '-')}"


def require_at_least(options: object, **least: float) -> None:
    """For these fields of `options`. None passes, and NaN does not."""
    for name, bound in least.items():
        if (value := getattr(options, name)) is not None and not value >= bound:
            raise InputError(f"{flag(name)} must be at least {bound}, not {value}")
