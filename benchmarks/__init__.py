import os

for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # they would hold every method's BLAS to old instructions
    os.environ.pop(name, None)
os.environ["TQDM_DISABLE"] = "1"
