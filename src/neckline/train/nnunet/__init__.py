"""Converting trained nnU-Net models to bundles."""
