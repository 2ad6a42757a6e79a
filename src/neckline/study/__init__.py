"""Audit, ratings and statistics of many patients."""
