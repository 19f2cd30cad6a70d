# The study's settings. Override any for one run: --config sizes=1024,4096 kernels=warptile
# docs/running.md says how to run it. No setting changes how the report is rendered.

gpu: auto        # the card in this machine, or names from config/gpus: rtx3090, or a100,h100
label: ""        # keeps two cards of one model apart: results/<gpu>@<label>. Start with a letter
device: auto     # which of several GPUs, from 0
measure: auto    # required: a missing card is an error; missing: only what is not stored; never
kernels: all     # or a list of names
experiments: []  # to run beside the main job, as in [program_shapes, thin_shapes]

readme_card: h100  # the folder of results/ that the table in README.md is for; read from here only

# One number is a cube; three are M x N x K, each up to 2^40. Do not group digits: 8,192 is two sizes.
# On the command line, sizes= also sets quick_sizes, basics_sizes and lengths, unless they are given.
sizes:
  - 128
  - 256
  - 512
  - 1024
  - 2048
  - 4096
  - 8192
  - 4096x2048x1024  # a rectangle
  - 4095x4097x4093  # no row is aligned, and every edge is ragged
  - 1000            # aligned rows, but not whole tiles
  - 64x4096x4096    # thin
  - 256x256x16384   # few tiles and a long K

quick_sizes: [4096]  # for the target quick

# For the basics: their GEMMs, which are slow, and the vectors of add, subtract and minimum.
basics_sizes: [256, 1000, 2048, 4096x2048x1024, 4096]
lengths: [2^12, 2^16, 2^20, 2^24, 100000007, 2^28]

cold_l2: false       # true times with a cold L2 instead, into cold_l2.csv
sample_seconds: 1    # how long to sample one size if its interval stays wide
max_call_seconds: 3  # a size is skipped if one call would take longer
hang_seconds: 60     # a kernel has hung after this much silence, plus max_call_seconds

profile: true  # whether to run ncu, at these two sizes (twice as large in BF16 and FP16)
profile_size: 2048
profile_small_size: 512
keep_profiles: false  # true keeps ncu's own reports, as build/<gpu>/profiled/<kernel>.ncu-rep

# For the Slurm profile. See docs/running.md.
partitions: {}  # of each card, as in {a100: gpu, h100: hopper}
gres: false     # true asks for --gres=gpu:1 in place of --gpus=1

tune_seconds: 600  # the budget of the target tune, shared equally among the kernels
tune_size: 4096    # at which a kernel with one tile is tuned

random_count: 100  # the shapes of random_shapes, at most 10,000
random_seed: 20270104
operands_size: 4096  # of operands, layouts and special_products; a multiple of 128, up to 16384

sm_shares: [0.25]  # the shares of the SMs for that experiment, each between 0 and 1
power_seconds: 3   # of each run of power, from 2 to 3600. A laptop needs a minute to get hot
cpu_seconds: 1     # the longest CPU call that cpu and `gemm-ladder try` wait for
