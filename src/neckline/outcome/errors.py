"""The errors that a user is meant to read."""


class RefusedError(Exception):
    """Input that cannot give a right result. The message names the cause and the remedy, and never a patient."""
