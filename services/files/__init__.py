"""Finite files of records: JSON Lines, CSV and Parquet."""
