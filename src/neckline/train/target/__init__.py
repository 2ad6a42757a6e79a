"""Learning a target volume from distance vectors, and validating it. None of it needs PyTorch."""
