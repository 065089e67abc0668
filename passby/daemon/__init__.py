"""The detector that joins dsp and fusion, and the service around it."""
