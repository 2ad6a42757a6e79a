"""One function per user job: read, compute, write."""
