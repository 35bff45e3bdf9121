"""Running a function of one array on no data, to find its index map."""
