"""Head-and-neck radiotherapy contouring. docs/python.md says what is public."""

__version__ = "0.1.0"
