"""Graph statistics and spectral profiles."""
