"""From the inputs of a feed command to the impressions and posts that it measures."""
