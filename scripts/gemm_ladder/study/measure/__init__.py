"""Timing on the card and on the CPU, each kernel in a process of its own."""
