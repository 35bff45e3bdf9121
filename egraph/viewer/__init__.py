"""Pictures of layouts and e-graphs: the page that `restride view` writes, and what notebooks show."""
