"""The measurements in `docs/speed.md`. Run them on an idle machine with: python -m scripts.benchmarks"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the passby command does
