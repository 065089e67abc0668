"""Real faults, caused on purpose. `python -m scripts.faults` is the long run; tests run short versions."""
