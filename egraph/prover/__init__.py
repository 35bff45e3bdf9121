"""Searches for a point of the variables' ranges at which given conditions are all defined and non-zero.

Sampling can only find one. Enumeration and Z3 can also show that there is none.
"""
