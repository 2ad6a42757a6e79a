"""Self-contained HTML pages and pictures, from finished results."""
