"""Rules that say what holds a kernel back, from the counters of one launch."""
