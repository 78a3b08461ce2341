"""Errors, limits, files and YAML."""
