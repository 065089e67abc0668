"""The measurements in `docs/detection.md`. Run them with: python -m scripts.quality"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the passby command does
