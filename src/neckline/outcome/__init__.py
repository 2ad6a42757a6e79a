"""Errors, findings, the run record, and writing a result whole."""
