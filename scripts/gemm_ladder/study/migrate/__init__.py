"""The one migration, from a study of 0.1.0 or 0.2.0. Nothing else knows of those releases."""
