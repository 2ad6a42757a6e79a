"""Target volumes by a model that has learned them from the contours of a clinic."""
