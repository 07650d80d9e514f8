"""The one error that users are meant to read."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line and names the cause."""
