"""EMBGuard."""
