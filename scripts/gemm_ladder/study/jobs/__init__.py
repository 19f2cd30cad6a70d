"""What the Snakemake rules run: a module per rule, under the rule's name."""
