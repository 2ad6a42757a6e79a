"""The catalogue of structures, name matching and the body outline."""
