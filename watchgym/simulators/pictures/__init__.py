"""Pictures that code draws: from a scenario's description, or as marks on another picture."""
