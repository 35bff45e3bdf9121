"""What a plan is made of, and showing, storing and running one."""
