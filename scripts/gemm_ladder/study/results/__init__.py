"""The stored record: its formats, and how rows get in and out."""
