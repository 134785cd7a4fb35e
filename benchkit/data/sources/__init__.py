"""Where datasets come from: the catalog, downloads and layouts."""
