# NumPy arrays, BLAS and Numba kernels on the CPU.
#   python -m runner backend.threads=4
_target_: runner.backends.NumPyBackend
dtype: float32 # float32 or float64
threads: 1 # of BLAS, for each cohort; another number changes the last bits
