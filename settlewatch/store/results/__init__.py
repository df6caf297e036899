"""The rows that are stored beside the readings. Each module writes and reads its own kind.

Functions named `..._row` or `..._rows` give rows for `Store.write_rows`, so that callers can write
in bulk. Readers take [start_ms, end_ms), and return their results in time order.
"""
