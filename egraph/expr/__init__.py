"""Integer expressions: operators, nodes, parsing, printing, intervals, polynomials and prices."""
