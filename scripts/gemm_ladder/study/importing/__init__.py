"""Reads what other tools wrote: ncu exports, benchmark logs and tables of rates."""
