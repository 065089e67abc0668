"""Streaming acoustic vehicle detection."""
