"""Choosing layouts and kernels for a tensor program.

`lowering` writes the program into the e-graph and answers the rules' questions, `candidates` reads the
result, `choosing` extracts one kernel for each stored value, `scheduling` gives them buffers, and `running`
executes the plan.
"""
