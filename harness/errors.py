"""Errors meant for users. Each says what failed, the cause, and what to do."""


class LabError(Exception):
    """The host, an image or a VM let us down."""

    exit_code = 3


class InputError(LabError):
    """The user's arguments or files are wrong."""

    exit_code = 2


class GuestError(LabError):
    """A guest failed to boot, stopped answering or broke the protocol."""

    console = b""  # the end of that guest's console, once its fleet has removed it


class Stopped(Exception):
    """The lab is closing, so unfinished work has no result and must not be recorded."""
