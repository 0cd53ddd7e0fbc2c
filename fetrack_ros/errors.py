"""The error that users can act on."""


class InputError(ValueError):
    """A file, message or setting cannot be used. The text names the cause."""
