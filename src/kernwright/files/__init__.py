"""Reading users' files as they save them, and writing ours safely."""
