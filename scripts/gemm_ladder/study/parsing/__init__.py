"""Tables, numbers and units as other programs write them."""
