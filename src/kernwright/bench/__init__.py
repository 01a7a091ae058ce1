"""The `bench` and `test` jobs: verify, tune and time the cases of manifests."""
