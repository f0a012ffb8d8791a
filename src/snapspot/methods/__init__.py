"""Ways to recognise a sheet: one file per method, one protocol, one table of names."""
