"""What `make bench-gpu` and `make test-gpu` need: no network, and no build but the commands."""
