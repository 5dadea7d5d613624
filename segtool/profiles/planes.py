"""What the setting `input.planes` means, and where a chosen plane lies in its file."""


def plane_slice(setting: str | int) -> slice:
    """From `all`, one index or START:STOP:STEP. Raises ValueError for anything else."""
    if isinstance(setting, int):
        return slice(setting, setting + 1 or None)
    if setting == "all":
        return slice(None)
    parts = [int(part) if part.strip() else None for part in setting.split(":")]
    if len(parts) not in (2, 3) or any(step is not None and step < 1 for step in parts[2:]):
        raise ValueError(setting)
    return slice(*parts)


def source_position(
    plane: int, axes: tuple[tuple[str, int], ...], chosen: tuple[str, int, int]
) -> dict[str, int]:
    """A plane's `t` and `z` in its file, leaving out an axis that the file lacks.

    `axes` and `chosen` are a `Header`'s `plane_axes` and `chosen`.
    """
    position, (along, first, step) = {}, chosen
    for name, size in reversed(axes):
        plane, at = divmod(plane, size)
        position[name] = first + at * step if name == along else at
    return {name.lower(): position[name] for name in "TZ" if name in position}
