"""Print the report's sections, one for each suite."""
