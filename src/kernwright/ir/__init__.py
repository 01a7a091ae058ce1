"""The tile IR that every compiled back end starts from."""
