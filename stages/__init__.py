"""One short module for each DVC stage: read its record, call the library, write its outputs.

They are installed as `simicl.stages`. records.py says what each stage's record holds.
"""

import gc
import os

os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # the CPU does what mps cannot

# At the default of 700, a stage spends half a second sweeping what it has just imported.
gc.set_threshold(10_000)
