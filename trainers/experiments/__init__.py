"""Comparisons and the reproduction report."""
