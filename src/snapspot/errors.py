"""Errors that a user can act on. Their messages name the cause and are fit to show as they are."""


class SnapspotError(Exception):
    """The base of every error that snapspot raises on purpose."""


class UsageError(SnapspotError):
    """An argument, a parameter or a catalogue makes no sense."""


class MediaError(SnapspotError):
    """A picture, PDF or video cannot be read."""


class TooLargeError(MediaError):
    """The input is past a stated limit."""


class StoreError(SnapspotError):
    """The index cannot be opened, read or written."""


class UnknownItemError(SnapspotError):
    """No item or sheet in the index has this id."""


class ClusterError(SnapspotError):
    """The cluster cannot do the work now; trying again may succeed."""
