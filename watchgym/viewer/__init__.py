"""`watchgym view`, and the report as one HTML file."""
