"""What judges restride's answers and runs its peers. Nothing here may import restride."""
