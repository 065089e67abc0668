"""Agents, combiners, event accumulation and the model. Scoring needs numpy alone."""
