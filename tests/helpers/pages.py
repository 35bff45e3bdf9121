"""Reading the page of `restride view` in a browser, and a large graph to show in it."""


def heading(tab):
    return tab.run("document.querySelector('h2').firstChild.data")


def listed(tab):
    return tab.run("[...document.querySelectorAll('#classes a > span')].map(e => e.firstChild.data)")


def network(layers=600):
    """A chain whose operators repeat their operands' ids, as egg writes them. Every tenth is a Conv2d."""
    nodes = {"n0": {"op": "Num(1)", "eclass": "0"}}
    for k in range(1, layers + 1):
        op = f"{'Ewadd' if k % 10 else 'Conv2d'}([0; {k - 1}; {k - 1}])"
        nodes[f"n{k}"] = {"op": op, "eclass": str(k), "children": ["n0", *[f"n{k - 1}"] * 2]}
    data = {str(k): {"type": "Even" if k % 2 == 0 else "Odd"} for k in range(layers + 1)}
    return {"nodes": nodes, "class_data": data, "root_eclasses": [str(layers)]}
