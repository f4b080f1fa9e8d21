"""Many kinds of model, each at a small and a large input. `bench/wide` is the way in."""
