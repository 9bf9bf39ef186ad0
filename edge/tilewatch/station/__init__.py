"""Reads a station file, and builds and connects the parts that it describes."""
