"""Index arithmetic on egglog: lower to polynomials, saturate them with the rules, extract the cheapest form.

egglog holds every fact about an operator that is not ring arithmetic. Python flattens, sorts and regroups
sums, adds up inequalities, substitutes and extracts. docs/architecture.md describes the division of labour.
"""
