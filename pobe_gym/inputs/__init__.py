"""Read and check what users give: numbers, specs, names, files and tables."""
