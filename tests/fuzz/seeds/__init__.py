"""Makes the fuzz targets' seeds and dictionaries, with the standard library alone."""
