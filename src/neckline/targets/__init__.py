"""From tumour and anatomy to clinical target volumes."""
