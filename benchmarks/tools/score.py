"""Check and price simplified index expressions, with none of restride's code.

../data/README.md gives the notation and the prices. Large domains are sampled, which can miss a rare point,
so `refutation` can also ask Z3 for one.
"""

import ast
import contextlib
import functools
import random


def tdiv(a, b):
    q = abs(a) // abs(b)
    return q if (a < 0) == (b < 0) else -q


FUNCTIONS = {
    "min": min,
    "max": max,
    "tdiv": tdiv,
    "trem": lambda a, b: a - tdiv(a, b) * b,
    "cdiv": lambda a, b: -(-a // b),
    "where": lambda c, a, b: a if c else b,
}
EXHAUSTIVE_LIMIT = 4096


class _LazyWhere(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.IfExp(*node.args) if node.func.id == "where" else node


@functools.cache
def _compiled(text):
    tree = _LazyWhere().visit(ast.parse(text.strip(), mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<expr>", "eval")


def evaluate(text, point):
    if not isinstance(text, str):
        return text
    return int(eval(_compiled(text), {"__builtins__": {}, **FUNCTIONS}, point))


def cost(text):
    """Price of the expression as a DAG: a repeated subexpression is paid once."""
    prices = {}

    def pay(key, price):
        prices.setdefault(key, (len(prices), price))
        return ("node", prices[key][0])

    def power_of_two(operand):
        return isinstance(operand, int) and operand != 0 and abs(operand) & (abs(operand) - 1) == 0

    def division(divisor):
        return 1 if power_of_two(divisor) else 6 if isinstance(divisor, int) else 20

    def visit(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return int(node.value)
        if isinstance(node, ast.Name):
            return ("var", node.id)
        if isinstance(node, ast.BinOp):
            name, children = type(node.op).__name__, [node.left, node.right]
        elif isinstance(node, ast.UnaryOp):
            name, children = type(node.op).__name__, [node.operand]
        elif isinstance(node, ast.BoolOp):
            name, children = type(node.op).__name__, node.values
        elif isinstance(node, ast.Compare):
            name = ",".join(type(op).__name__ for op in node.ops)
            children = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and node.func.id in FUNCTIONS:
            name, children = node.func.id, node.args
        else:
            raise ValueError(f"not in the notation: {ast.unparse(node)}")
        if name in ("Pow", "Div", "MatMult"):
            raise ValueError(f"not in the notation: {ast.unparse(node)}")
        args = [visit(child) for child in children]
        if all(isinstance(arg, int) for arg in args):
            return evaluate(ast.unparse(node), {})
        if name in ("Add", "Mult", "BitAnd", "BitOr", "BitXor", "min", "max", "Eq", "NotEq"):
            args.sort(key=repr)
        if name == "Mult":
            price = 1 if any(map(power_of_two, args)) else 2
        elif name in ("FloorDiv", "Mod", "tdiv", "trem"):
            price = division(args[1])
        elif name == "cdiv":
            price = division(args[1]) + 1
        elif name in ("min", "max", "And", "Or"):
            price = len(args) - 1
        elif isinstance(node, ast.Compare):
            price = 2 * len(node.ops) - 1
        else:
            price = 1
        return pay((name, *args), price)

    visit(ast.parse(text.strip(), mode="eval").body)
    quotient_of = {"Mod": "FloorDiv", "trem": "tdiv"}
    return sum(
        min(price, 3) if (quotient_of.get(key[0]), *key[1:]) in prices else price
        for key, (_, price) in prices.items()
    )


def _bounds(spec, point):
    low, high = spec if isinstance(spec, list) else (0, spec)
    return evaluate(low, point), evaluate(high, point)


def _all_points(variables):
    points = [{}]
    for name, spec in variables.items():
        grown = []
        for point in points:
            low, high = _bounds(spec, point)
            if low is None or high is None or len(grown) + high - low > EXHAUSTIVE_LIMIT:
                return None
            grown += [{**point, name: value} for value in range(low, high)]
        points = grown
    return points


def _random_point(variables, rng):
    point = {}
    for name, spec in variables.items():
        low, high = _bounds(spec, point)
        reach = rng.choice((2, 3, 9, 40, 300, 5000, 10**5, 2**33))
        if low is None:
            low = -reach if high is None else high - 1 - reach
        if high is None:
            high = max(low, 0) + reach + 1
        if low >= high:
            return None
        step = rng.randrange(min(high - low, 2 ** rng.randrange(1, 12)))
        point[name] = rng.choice(
            (low, high - 1, low + step, high - 1 - step, *(rng.randrange(low, high) for _ in range(4)))
        )
    return point


def points(case, samples=300):
    """Every point of a small domain; otherwise seeded samples that favour the edges."""

    def allowed(point):
        return point is not None and all(evaluate(fact, point) for fact in case.get("assume", ()))

    everything = _all_points(case["vars"])
    if everything is not None:
        return list(filter(allowed, everything))
    rng, found = random.Random(case["id"]), []
    for _ in range(samples * 100):
        point = _random_point(case["vars"], rng)
        if allowed(point):
            found.append(point)
            if len(found) == samples:
                break
    return found


def counterexample(case, text, samples=300):
    """A point where `text` differs from the case's expression, or None if none was found."""
    compared = 0
    for point in points(case, samples):
        try:
            expected = evaluate(case["expr"], point)
        except ZeroDivisionError:
            continue
        compared += 1
        try:
            if evaluate(text, point) != expected:
                return point
        except (ZeroDivisionError, ValueError, NameError):
            return point
    if not compared:
        raise ValueError(f"{case['id']}: no point of the domain could be compared")
    return None


def smt_counterexample(case, text, milliseconds):
    """A point that Z3 finds in time and evaluation confirms. Bit operators are not searched."""
    import z3

    names = {name: z3.Int(name) for name in case["vars"]}

    def floor(a, b):
        return z3.If(b > 0, a / b, -a / -b)

    def trunc(a, b):
        return z3.If((a < 0) == (b < 0), floor(a, b), -floor(-a, b))

    def flag(condition):
        return z3.If(condition, 1, 0)

    operators = {
        "Add": lambda a, b: a + b, "Sub": lambda a, b: a - b, "Mult": lambda a, b: a * b,
        "FloorDiv": floor, "Mod": lambda a, b: a - floor(a, b) * b,
        "tdiv": trunc, "trem": lambda a, b: a - trunc(a, b) * b, "cdiv": lambda a, b: -floor(-a, b),
        "min": lambda a, b: z3.If(a < b, a, b), "max": lambda a, b: z3.If(a < b, b, a),
        "Lt": lambda a, b: flag(a < b), "LtE": lambda a, b: flag(a <= b),
        "Gt": lambda a, b: flag(a > b), "GtE": lambda a, b: flag(a >= b),
        "Eq": lambda a, b: flag(a == b), "NotEq": lambda a, b: flag(a != b),
        "And": lambda a, b: z3.If(a != 0, b, a), "Or": lambda a, b: z3.If(a != 0, a, b),
    }  # fmt: skip

    def term(node):
        match node:
            case ast.Constant(value):
                return z3.IntVal(int(value))
            case ast.Name(name):
                return names[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -term(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return flag(term(operand) == 0)
            case ast.BinOp(left, ast.LShift(), ast.Constant(bits)):
                return term(left) * 2**bits
            case ast.BinOp(left, ast.RShift(), ast.Constant(bits)):
                return term(left) / 2**bits
            case ast.BinOp(left, ast.BitAnd(), ast.Constant(mask)) if mask > 0 == mask & (mask + 1):
                return term(left) % (mask + 1)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return operators[type(op).__name__](term(left), term(right))
            case ast.BoolOp(op, values):
                return functools.reduce(operators[type(op).__name__], map(term, values))
            case ast.Call(ast.Name("where"), [condition, yes, no]):
                return z3.If(term(condition) != 0, term(yes), term(no))
            case ast.Call(ast.Name(name), args):
                return functools.reduce(operators[name], map(term, args))
        raise KeyError(node)

    def parse(source):
        return term(ast.parse(str(source).strip(), mode="eval").body)

    solver = z3.Solver()
    solver.set(timeout=milliseconds)
    try:
        for name, spec in case["vars"].items():
            low, high = spec if isinstance(spec, list) else (0, spec)
            solver.add(low is None or names[name] >= parse(low), high is None or names[name] < parse(high))
        solver.add(*(parse(fact) != 0 for fact in case.get("assume", ())))
        solver.add(parse(case["expr"]) != parse(text))
    except KeyError:
        return None
    if solver.check() != z3.sat:
        return None
    point = {name: solver.model().eval(v, model_completion=True).as_long() for name, v in names.items()}
    try:
        return point if evaluate(case["expr"], point) != evaluate(text, point) else None
    except ZeroDivisionError:
        return None


def overflows(text, sample):
    """Whether an intermediate value leaves the signed 32-bit range at one of the points."""
    parts = {ast.unparse(n) for n in ast.walk(ast.parse(text.strip())) if isinstance(n, ast.BinOp)}
    for part in parts:
        for point in sample:
            with contextlib.suppress(ZeroDivisionError, ValueError):
                if not -(2**31) <= evaluate(part, point) < 2**31:
                    return True
    return False


def newly_overflows(case, text):
    """Whether the answer needs 64 bits on a static domain where the input does not."""
    ranges = {name: spec if isinstance(spec, list) else [0, spec] for name, spec in case["vars"].items()}
    if "assume" in case or not all(isinstance(end, int) for ends in ranges.values() for end in ends):
        return False
    sample = [{name: high - 1 for name, (_, high) in ranges.items()}, *points(case, 60)[-60:]]
    return overflows(text, sample) and not overflows(case["expr"], sample)


def refutation(case, text, smt=0):
    """Why `text` is no answer to the case, or None. Z3 searches for `smt` milliseconds."""
    if text is None:
        return "no answer"
    try:
        cost(text)
    except (SyntaxError, ValueError) as error:
        return str(error)
    point = counterexample(case, text)
    if point is None and smt:
        point = smt_counterexample(case, text, smt)
    if point is not None:
        return f"{text} differs at {point}"
    return f"{text} overflows 32 bits where the input does not" if newly_overflows(case, text) else None


def best_peer(case):
    """The lowest cost among the input itself and each peer's correct answer."""
    return min([cost(case["expr"]), *(cost(text) for text in case.get("peers", {}).values() if text)])
