"""What the Snakemake rules run: for each a module or a function, under the rule's name."""
