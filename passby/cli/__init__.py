"""Thin commands over the library. They import it late, so that `--help` stays quick."""
