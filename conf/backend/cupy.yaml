# Train on an NVIDIA GPU, through CuPy and our own CUDA kernels. It pays in sweeps, whose trials share each launch.
# Needs the extra cuda12 or cuda13; see docs/hardware.md.
#   python -m runner -m backend=cupy optimizer.lr=0.01,0.03,0.1 'seed=range(8)'
_target_: runner.backends.CuPyBackend
dtype: float32 # or float64
device: 0      # which card, counting those that CUDA_VISIBLE_DEVICES shows
