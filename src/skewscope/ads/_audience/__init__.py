"""One audience, given by a predicate, a customer list or reach estimates."""
