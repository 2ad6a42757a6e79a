"""Head-and-neck radiotherapy contouring. The public API is `neckline.workflows` and `neckline.geometry`."""

__version__ = "0.1.0"
