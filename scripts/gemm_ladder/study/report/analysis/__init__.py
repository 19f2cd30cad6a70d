"""What the results show, as typed findings and tables. Nothing here draws or words them."""
