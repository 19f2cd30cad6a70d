"""What the results show. Templates and figures only word and draw it."""
