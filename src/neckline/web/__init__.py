"""Pages served to a browser on this computer, behind one token check."""
