"""Models with the shapes of real ones and random weights, for timing alone."""
