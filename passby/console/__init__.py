"""The operator's web page, a process of its own."""
