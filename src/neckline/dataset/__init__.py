"""A clinic's archive as a curated training cache without identifiers."""
