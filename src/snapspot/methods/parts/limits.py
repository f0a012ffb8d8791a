"""Range checks for methods' parameters."""

from snapspot.errors import UsageError


def require_within(parameters: object, **ranges: tuple[float, float]) -> None:
    """Refuses `parameters` unless each named field lies in its range, ends included."""
    for name, (least, most) in ranges.items():
        value = getattr(parameters, name)
        if not least <= value <= most:
            raise UsageError(f"{name} must be from {least} to {most}, not {value}")
