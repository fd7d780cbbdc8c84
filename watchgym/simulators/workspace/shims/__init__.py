"""Python that runs inside Monty, in place of standard modules that it lacks. The host only reads it as text."""
