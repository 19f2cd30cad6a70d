# The experiment. Any key can be overridden for one run: --config sizes=1024,4096 kernels=warptile
# docs/running.md explains each.

gpu: auto        # the card in this machine, or names from config/gpus
label: ""        # keeps two cards of one model apart: results/<gpu>@<label>
device: auto     # which of several GPUs, from 0
measure: auto    # auto, required, missing or never
kernels: all
experiments: []  # to run beside the main job, as in [program_shapes, thin_shapes]

readme_card: h100  # the folder of results/ that the table in README.md is for

# One number is a cube; three are M x N x K.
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

# For the basics: their products, and the vectors of add, subtract and minimum.
basics_sizes: [256, 1000, 2048, 4096x2048x1024, 4096]
lengths: [2^12, 2^16, 2^20, 2^24, 100000007, 2^28]

cold_l2: false
sample_seconds: 1
max_call_seconds: 3
hang_seconds: 60

profile: true
profile_size: 2048
profile_small_size: 512
keep_profiles: false

# For the Slurm profile, as in {a100: gpu, h100: hopper}. See docs/running.md.
partitions: {}
gres: false

tune_seconds: 600
tune_size: 4096

random_count: 100
random_seed: 0
operands_size: 4096

sm_shares: [0.25]
power_seconds: 3
cpu_seconds: 1
