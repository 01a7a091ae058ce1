"""The host's side of a GPU launch: facts, phases and dispatches, for any kind of GPU."""
