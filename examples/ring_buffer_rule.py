"""Teach the e-graph a rule of your own, and take a division out of a sliding window's cache index."""

import restride as rs

HEAD_SIZE = 128
window = rs.size("window")

# The cache is a ring: the oldest token is in the slot `start`. The window's length is known only at run time.
start, token, d = rs.var("start", window), rs.var("token", window), rs.var("d", HEAD_SIZE)
offset = (start + token) % window * HEAD_SIZE + d

# What wraps at most once needs no division. This is proved here, for all integers x and n.
wrap = rs.rule("wrap-once", "x % n", "where(x < n, x, x - n)", where=["x >= 0", "x < 2*n"])

graph = rs.EGraph(rules=[wrap])
near = graph.add(offset)
far = graph.add((start + 3 * token) % window * HEAD_SIZE + d)  # It may wrap more often, so it stays.
report = graph.saturate()

cost = rs.CostModel()
plain, better = rs.simplify(offset), graph.extract(near)
print(f"rs.simplify    {plain}  (cost {cost(plain)})")
print(f"with the rule  {better}  (cost {cost(better)})")
print(f"every third    {graph.extract(far)}")
print(f"{wrap.name} fired {report.matches[wrap.name]} time")
