"""Python that runs inside Monty, in place of modules that it lacks. The host only reads it as text."""
