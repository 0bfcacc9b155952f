"""The sweep file: its settings, how it is read, and `init`."""
