"""Every file format, and the finding of cases in folders."""
