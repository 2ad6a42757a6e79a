"""Training data, networks and the training loop. The only package that needs PyTorch."""
