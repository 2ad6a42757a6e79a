"""Running one piece of work on many cases: in this process, in several, or on a Dask cluster."""
