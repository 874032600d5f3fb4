"""Decodes the Parquet file on standard input, as a script. Some damage makes Polars end the process that meets it."""

import sys

import polars as pl

if __name__ == "__main__":
    frame = pl.scan_parquet(sys.stdin.buffer)
    head, size = map(int, sys.argv[1:])
    frame.slice(0, head).collect()
    for start in range(0, frame.select(pl.len()).collect().item(), size):
        frame.slice(start, size).collect()
