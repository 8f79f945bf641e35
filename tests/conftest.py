import os

# Each worker has one core, and idle BLAS threads would spin on the other's. Workers inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
