# What the five claims need from a card, sized for a laptop's:
#   snakemake power --cores all --configfile config/claims.yaml

# The published study's ladder, which ends at rung 6.
kernels: [naive, coalesced, shared_memory, blocktile_1d, blocktile_2d, vectorized, cublas]
sizes: [2048, 4096]
profile_size: 4096
profile_small_size: 2048
power_seconds: 60  # for a laptop to get hot
measure: required
