"""Judges a call's writes before they commit. It needs psycopg, so it is loaded only for a gated tool."""
