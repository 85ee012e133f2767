"""How much of a source audience's skew its look-alike audiences inherit."""
