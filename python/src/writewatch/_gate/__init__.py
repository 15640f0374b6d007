"""Judges a call's writes before they commit. What needs psycopg is loaded only for a gated tool."""
