"""Values to and from the libraries that people already use."""
