"""From source to cubin and its resource use. Needs no driver."""
