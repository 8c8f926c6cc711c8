"""Read the results of benchmark tools, which give one figure for each repetition and no ticks."""
