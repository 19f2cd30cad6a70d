"""The search for a kernel's best parameters on a card."""
