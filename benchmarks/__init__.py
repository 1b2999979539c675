"""Times tenon beside its peers; `make bench` runs this package."""
