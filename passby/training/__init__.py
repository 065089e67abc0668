"""Labelled data, fitting, evaluation, reports and the simulator."""
