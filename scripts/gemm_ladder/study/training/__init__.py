"""The models of `training` and `programs`, and how a step of each is measured, in PyTorch."""
