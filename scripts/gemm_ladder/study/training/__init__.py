"""The training experiment's models, and how a step of each is measured. They need PyTorch."""
