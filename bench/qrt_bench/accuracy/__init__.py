"""What quantizing costs, in qrt and in its peers. `bench/accuracy` is the way in."""
