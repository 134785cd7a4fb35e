"""Who is who: patients, sites, shared scans and splits."""
