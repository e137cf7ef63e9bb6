"""Bytes to frames, and back: CSV, Excel, Parquet, Arrow and folders."""
