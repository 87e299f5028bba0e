"""Solvers for a finite data set."""
