"""Run other compilers' index simplifiers on corpus cases.

The time covers building the peer's expression and simplifying it, with its caches
emptied first. It leaves out imports, one-off start-up work, parsing and printing.
Where a compiler simplifies in stages, each is run and the cheapest correct result is kept.
Each peer needs its package: tinygrad, apache-tvm, torch or islpy.
"""

import ast
import contextlib
import functools
import gc
import itertools
import math
import operator
import signal
import time

from . import score

TIME_LIMIT_S = 10


class Unsupported(Exception):
    """The peer cannot express this, or its answer is outside our notation."""


class TooSlow(BaseException):
    """Not an Exception, because the peers swallow those."""


# A tree is an int, a variable's name, or (operator, *operands).

SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%",
    ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "neg", ast.Invert: "~",
}  # fmt: skip
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
ARITHMETIC = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "neg": operator.neg,
    "//": operator.floordiv, "%": operator.mod, "&": operator.and_, "|": operator.or_,
    "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift, "~": operator.invert,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def chain(op, operands):
    return functools.reduce(lambda a, b: (op, a, b), operands)


def parse(text):
    """The tree of a text. Equal subtrees are one object, so that each is built once."""
    shared = {}

    def make(op, *args):
        if op == "neg" and isinstance(args[0], int):
            return -args[0]
        key = (op, *((id(arg),) if isinstance(arg, tuple) else arg for arg in args))
        return shared.setdefault(key, (op, *args))

    def fold(op, nodes):
        return functools.reduce(functools.partial(make, op), map(visit, nodes))

    def visit(node):
        match node:
            case ast.Constant(value):
                return int(value)
            case ast.Name(name):
                return name
            case ast.BinOp(left, op, right):
                return fold(SYMBOLS[type(op)], [left, right])
            case ast.UnaryOp(op, operand):
                return make(SYMBOLS[type(op)], visit(operand))
            case ast.BoolOp(op, values):
                return fold(SYMBOLS[type(op)], values)
            case ast.Compare(left, ops, rest):
                pairs = itertools.pairwise([left, *rest])
                links = [fold(SYMBOLS[type(op)], pair) for op, pair in zip(ops, pairs, strict=True)]
                return functools.reduce(functools.partial(make, "and"), links)
            case ast.Call(ast.Name("where"), args):
                return make("where", *map(visit, args))
            case ast.Call(ast.Name(name), args):
                return fold(name, args)
        raise ValueError(f"not in the notation: {ast.unparse(node)}")

    return visit(ast.parse(text.strip(), mode="eval").body) if isinstance(text, str) else text


def verbatim(tree):
    """The text of a tree, operator for operator."""

    def text(node):
        if not isinstance(node, tuple):
            return f"({node})" if isinstance(node, int) and node < 0 else str(node)
        op, args = node[0], [text(arg) for arg in node[1:]]
        if op in score.FUNCTIONS:
            return f"{op}({', '.join(args)})"
        if len(args) == 1:
            return f"({'-' if op == 'neg' else op} {args[0]})"
        return f"({args[0]} {op} {args[1]})"

    try:
        return ast.unparse(ast.parse(text(tree), mode="eval"))
    except (SyntaxError, MemoryError) as error:
        raise Unsupported("nested too deeply") from error


def negated(tree):
    """-tree if the sign can be taken off its spelling, else None."""
    match tree:
        case int(value) if value < 0:
            return -value
        case ("neg", a):
            return a
        case ("*", a, b) if (plain := negated(b)) is not None:
            return a if plain == 1 else ("*", a, plain)
        case ("*", a, b) if (plain := negated(a)) is not None:
            return b if plain == 1 else ("*", plain, b)
    return None


def respell(tree):
    """One operator, without the cost that comes only from how a peer stores it."""
    match tree:
        case ("+" | "-", a, 0) | ("+", 0, a) | ("*" | "//", a, 1) | ("*", 1, a):
            return a
        case ("*", a, -1) | ("*", -1, a) | ("-", 0, a):
            return respell(("neg", a))
        case ("neg", ("neg", a)) | ("~", ("~", a)):
            return a
        case ("neg", ("-", a, b)):
            return ("-", b, a)
        case ("+", a, b) if (plain := negated(b)) is not None:
            return ("-", a, plain)
        case ("+", a, b) if (plain := negated(a)) is not None:
            return ("-", b, plain)
        case ("+", ("-", a, b), c) if (plain := negated(a)) is not None:
            return ("-", ("-", c, plain), b)
        case ("not", (op, a, b)) if op in OPPOSITE:
            return (OPPOSITE[op], a, b)
        case (("<" | "<=" | ">" | ">=") as op, ("neg", a), int(b)):
            return (op, -b, a)
        case (("neg" | "~") as op, ("max", a, b)) if any(is_a(side, op) for side in (a, b)):
            sides = [ARITHMETIC[op](s) if isinstance(s, int) else respell((op, s)) for s in (a, b)]
            return ("min", *sides)
        case ("where", test, 1, 0) if is_condition(test):
            return test
    return tree


def render(tree):
    """The cheaper of a peer's own spelling and the respelled one."""

    def walk(node):
        return respell((node[0], *map(walk, node[1:]))) if isinstance(node, tuple) else node

    return min(verbatim(walk(tree)), verbatim(tree), key=score.cost)


def is_a(tree, *ops):
    return isinstance(tree, tuple) and tree[0] in ops


def is_condition(tree):
    return is_a(tree, "and", "or", "not", *OPPOSITE)


def conjuncts(tree):
    return [*conjuncts(tree[1]), *conjuncts(tree[2])] if is_a(tree, "and") else [tree]


class Problem:
    """A parsed case."""

    def __init__(self, case):
        self.case = case
        self.tree = parse(case["expr"])
        self.facts = [fact for text in case.get("assume", ()) for fact in conjuncts(parse(text))]
        self.ranges = {
            name: tuple(map(parse, spec if isinstance(spec, list) else (0, spec)))
            for name, spec in case["vars"].items()
        }


def builder(constant, variable, apply, to_int, to_bool):
    """A function from trees to a peer's expressions, casting between numbers and conditions."""
    built = {}

    def build(tree, condition=False):
        if isinstance(tree, tuple):
            if id(tree) not in built:
                op, *args = tree
                tests = len(args) if op in ("and", "or", "not") else int(op == "where")
                built[id(tree)] = apply(tree, *(build(arg, k < tests) for k, arg in enumerate(args)))
            value = built[id(tree)]
        else:
            value = constant(tree) if isinstance(tree, int) else variable(tree)
        if condition == is_condition(tree):
            return value
        return to_bool(value) if condition else to_int(value)

    return build


class Peer:
    """`simplify` gives a result for each stage, in the peer's form; `read` makes it a tree."""

    cached_in = ()  # Packages whose functools caches are emptied before each case.

    def prepare(self, problem):
        """Untimed: find out whatever the peer's front end would already know."""

    def find_caches(self):
        wrapper = type(functools.cache(int))
        return [
            found
            for found in gc.get_objects()
            if type(found) is wrapper and (getattr(found, "__module__", "") or "").startswith(self.cached_in)
        ]


class Tinygrad(Peer):
    """`symbolic` as its scheduler applies it, then `sym` as its code generator does."""

    cached_in = ("tinygrad.uop.divandmod", "tinygrad.uop.symbolic")
    UNBOUNDED = 2**62

    def __init__(self):
        from tinygrad import dtypes
        from tinygrad.uop import ops, symbolic

        self.dtypes, self.ops, self.rules = dtypes, ops, symbolic
        self.early = symbolic.symbolic + symbolic.pm_simplify_valid

    def simplify(self, problem):
        UOp, rewrite = self.ops.UOp, self.ops.graph_rewrite
        table = {
            **ARITHMETIC,
            "==": UOp.eq, "!=": UOp.ne, "and": operator.and_, "or": operator.or_,
            "not": UOp.logical_not, "where": UOp.where, "max": UOp.maximum,
            "min": lambda a, b: -(-a).maximum(-b), "~": lambda a: a ^ -1,
            "tdiv": lambda a, b: a.div(b, rounding_mode="trunc"), "trem": UOp.fmod,
            "cdiv": lambda a, b: (a + b - 1) // b,
        }  # fmt: skip
        variables = {}
        build = builder(
            UOp.const,
            variables.__getitem__,
            lambda tree, *args: table[tree[0]](*args),
            lambda value: value.cast(self.dtypes.weakint),
            lambda value: value.ne(0),
        )
        multiples, tests = {}, []
        for fact in problem.facts:
            match fact:
                case ("==", ("%", str(name), int(k)), 0):
                    multiples[name] = math.lcm(multiples.get(name, 1), k)
                case _:
                    tests.append(fact)
        for axis, (name, (low, high)) in enumerate(problem.ranges.items()):
            if low == 0 and high is not None and name not in multiples:
                variables[name] = UOp.range(build(high).simplify(), axis)
            else:
                least = -self.UNBOUNDED if low is None else build(low).vmin
                most = self.UNBOUNDED if high is None else build(high).vmax - 1
                variables[name] = UOp.variable(
                    name, least, most, multiple_of=multiples.get(name, 1), param=True
                )
        self.names = list(problem.ranges)
        stages = [rewrite(build(problem.tree, is_condition(problem.tree)), self.early)]
        if tests:
            valid = functools.reduce(operator.and_, (build(test, True) for test in tests))
            stages.append(self.rules.uop_given_valid(valid.simplify(), stages[-1]))
        return [*stages, rewrite(stages[-1], self.rules.sym)]

    def read(self, uop, name=None):
        name = name or (lambda u: self.names[u.arg[0]] if u.op.name == "RANGE" else u.arg.name)
        table = {
            "ADD": "+", "SUB": "-", "MUL": "*", "NEG": "neg", "FLOORDIV": "//", "FLOORMOD": "%",
            "CDIV": "tdiv", "CMOD": "trem", "MAX": "max", "WHERE": "where", "CMPLT": "<",
            "CMPNE": "!=", "CMPEQ": "==", "AND": "&", "OR": "|", "XOR": "^", "SHL": "<<", "SHR": ">>",
        }  # fmt: skip
        logical = {"ADD": "or", "MAX": "or", "OR": "or", "MUL": "and", "AND": "and"}

        @functools.cache
        def visit(u):
            op, boolean = u.op.name, u.dtype == self.dtypes.bool
            if not (boolean or self.dtypes.is_int(u.dtype)):
                raise Unsupported(u.dtype)
            if op == "CONST" and isinstance(u.arg, int):
                return int(u.arg)
            if op in ("RANGE", "SPECIAL", "PARAM", "BUFFER"):
                return name(u)
            if op == "CAST":
                return ("!=", visit(u.src[0]), 0) if boolean else visit(u.src[0])
            if op not in table:
                raise Unsupported(op)
            args = [visit(source) for source in u.src]
            if op == "CMPNE" and u.src[0].dtype == self.dtypes.bool and args[1] == 1:
                return ("not", args[0])
            if op == "XOR" and args[1] == -1:
                return ("~", args[0])
            return (logical[op] if boolean and op in logical else table[op], *args)

        return visit(uop)


class Tvm(Peer):
    """Analyzer.simplify, and iter-map simplification followed by it, as in buffer flattening."""

    def __init__(self):
        import tvm
        from tvm import sym, tirx

        self.ir, self.sym, self.tir = tvm.ir, sym, tirx

    def simplify(self, problem):
        tir, analyzer = self.tir, self.sym.Analyzer()
        table = {
            **ARITHMETIC,
            "==": lambda a, b: (a == b).asobject(), "!=": lambda a, b: (a != b).asobject(),
            "and": tir.And, "or": tir.Or, "not": tir.Not, "where": tir.Select, "min": tir.min,
            "max": tir.max, "tdiv": tir.truncdiv, "trem": tir.truncmod, "cdiv": tir.ceildiv,
        }  # fmt: skip
        variables = {name: tir.Var(name, "int64") for name in problem.ranges}
        build = builder(
            functools.partial(tir.IntImm, "int64"),
            variables.__getitem__,
            lambda tree, *args: table[tree[0]](*args),
            lambda value: value.astype("int64"),
            lambda value: (value != 0).asobject(),
        )
        sizes = size_variables(problem)
        with contextlib.ExitStack() as scopes:
            loops, facts = {}, []
            for name, (low, high) in problem.ranges.items():
                variable = variables[name]
                if low is not None and high is not None:
                    extent = analyzer.simplify(build(high) - build(low))
                    span = self.ir.Range.from_min_extent(build(low), extent)
                    analyzer.bind(variable, span)
                    if name not in sizes:
                        loops[variable] = span
                elif low is not None:
                    facts.append(variable >= build(low))
                elif high is not None:
                    facts.append(variable < build(high))
            for fact in [*facts, *(build(fact, True) for fact in problem.facts)]:
                scopes.enter_context(analyzer.constraint_scope(fact))
            expr = build(problem.tree, is_condition(problem.tree))
            stages = [analyzer.simplify(expr)]
            if loops and not is_condition(problem.tree):
                with contextlib.suppress(RuntimeError):  # It can divide by zero; keep the first stage.
                    (mapped,) = self.sym.iter_map_simplify([expr], loops, analyzer=analyzer)
                    if not mapped.same_as(expr):
                        stages += [mapped, analyzer.simplify(mapped)]
            return stages

    def read(self, expr):
        binary = {
            "Add": "+", "Sub": "-", "Mul": "*", "FloorDiv": "//", "FloorMod": "%", "Div": "tdiv",
            "Mod": "trem", "Min": "min", "Max": "max", "LT": "<", "LE": "<=", "GT": ">", "GE": ">=",
            "EQ": "==", "NE": "!=", "And": "and", "Or": "or", "BitwiseAnd": "&", "BitwiseOr": "|",
            "BitwiseXor": "^", "LShift": "<<", "RShift": ">>",
        }  # fmt: skip
        kind, dtype = type(expr).__name__, str(getattr(expr, "ty", None))
        if dtype not in ("int32", "int64", "bool"):
            raise Unsupported(dtype)
        if kind == "IntImm":
            return int(expr.value)
        if kind == "Var":
            return str(expr.name)
        if kind in binary:
            return (binary[kind], self.read(expr.a), self.read(expr.b))
        if kind in ("Not", "BitwiseNot"):
            return ("not" if kind == "Not" else "~", self.read(expr.a))
        if kind == "Cast":
            return ("!=", self.read(expr.value), 0) if dtype == "bool" else self.read(expr.value)
        if kind == "Select":
            return ("where", *map(self.read, (expr.condition, expr.true_value, expr.false_value)))
        if kind == "Call" and getattr(expr.op, "name", "").endswith(".if_then_else"):
            return ("where", *map(self.read, expr.args))
        raise Unsupported(kind)


def size_variables(problem):
    """The variables that other variables' bounds mention: sizes, as against loop indices."""

    def mentioned(tree):
        if isinstance(tree, tuple):
            return set().union(*map(mentioned, tree[1:]))
        return {tree} if isinstance(tree, str) else set()

    return set().union(*(mentioned(bound) for pair in problem.ranges.values() for bound in pair))


class Inductor(Peer):
    """simplify_with_ranges, then the merging of nested moduli that its GPU back end adds."""

    cached_in = ("sympy", "torch.utils._sympy", "torch.fx.experimental", "torch._inductor.sizevars")

    def __init__(self):
        import sympy
        from torch._inductor.sizevars import SizeVarAllocator
        from torch.utils._sympy import functions, numbers, value_ranges

        self.sympy, self.fn, self.allocator = sympy, functions, SizeVarAllocator
        self.infinity, self.value_ranges = numbers.int_oo, value_ranges

    def prepare(self, problem):
        # ModularIndexing, (a // b) % c, is for operands that are never negative; others need PythonMod.
        may_be_negative = any(sign in problem.case["expr"] for sign in "-~") or not all(
            isinstance(low, int) and low >= 0 for low, _ in problem.ranges.values()
        )
        points, chosen = score.points(problem.case, 100) if may_be_negative else [], {}

        def signed(a, b):
            test = f"min({verbatim(a)}, {verbatim(b)}) < 0"
            for point in points:
                with contextlib.suppress(ZeroDivisionError):
                    if score.evaluate(test, point):
                        return True
            return False

        def choose(tree):
            match tree:
                case ("%", a, b) if signed(a, b):
                    return ("PythonMod", a, b)
                case ("tdiv" | "trem", a, b) if signed(a, b):
                    raise Unsupported("C rounding of a negative number")
                case ("%" | "trem", ("//", a, b), c):
                    return ("ModularIndexing", a, b, c)
                case ("%" | "trem", a, c):
                    return ("ModularIndexing", a, 1, c)
            return tree

        def visit(tree):
            if isinstance(tree, tuple) and id(tree) not in chosen:
                op, *args = choose(tree)
                chosen[id(tree)] = (op, *map(visit, args))
            return chosen.get(id(tree), tree)

        self.tree = visit(problem.tree)
        self.sizevars = self.allocator()

    def simplify(self, problem):
        sympy, fn, env = self.sympy, self.fn, self.sizevars.shape_env
        table = {
            **{op: ARITHMETIC[op] for op in ("+", "-", "*", "neg", "<", "<=", ">", ">=")},
            "//": fn.FloorDiv, "tdiv": fn.FloorDiv, "cdiv": fn.CeilDiv, "%": fn.Mod, "trem": fn.Mod,
            "ModularIndexing": fn.ModularIndexing, "PythonMod": fn.PythonMod,
            "min": fn.Min, "max": fn.Max, "where": fn.Where, "==": sympy.Eq, "!=": sympy.Ne,
            "and": sympy.And, "or": sympy.Or, "not": sympy.Not, "<<": fn.LShift, ">>": fn.RShift,
            "&": fn.BitwiseFn_bitwise_and, "|": fn.BitwiseFn_bitwise_or, "^": fn.BitwiseFn_bitwise_xor,
            "~": lambda a: -a - 1,
        }  # fmt: skip
        variables, loops, facts = {}, {}, []
        build = builder(
            sympy.Integer,
            variables.__getitem__,
            lambda tree, *args: table[tree[0]](*args),
            lambda value: fn.Where(value, 1, 0),
            lambda value: sympy.Ne(value, 0),
        )
        sizes = size_variables(problem)
        for name, (low, high) in problem.ranges.items():
            signs = {}
            if isinstance(low, int) and low >= 0:
                signs = {"positive" if low else "nonnegative": True}
            symbol = variables[name] = sympy.Symbol(name, integer=True, **signs)
            if low == 0 and high is not None and name not in sizes:
                loops[symbol] = build(high)
                continue
            env.var_to_range[symbol] = self.value_ranges.ValueRanges(
                low if isinstance(low, int) else -self.infinity,
                high - 1 if isinstance(high, int) else self.infinity,
            )
            facts += [symbol >= build(low)] if isinstance(low, (str, tuple)) else []
            facts += [symbol < build(high)] if isinstance(high, (str, tuple)) else []
        for tree in problem.facts:
            fact = build(tree, True)
            facts.append(fact)
            if isinstance(fact, sympy.Eq) and isinstance(fact.lhs, fn.Mod) and fact.rhs == 0:
                env.divisible.add(fact.lhs)
        env.get_axioms = lambda *args, **options: tuple(facts)
        expr = build(self.tree, is_condition(problem.tree))

        def simplified(expr):
            if isinstance(expr, (sympy.And, sympy.Or, sympy.Not)):
                return expr.func(*map(simplified, expr.args))
            return self.sizevars.simplify_with_ranges(env.simplify(expr) if env.divisible else expr, loops)

        expr = simplified(expr)
        if not is_condition(problem.tree):
            return [expr, self.sizevars.combine_modular_indexing_pairs(expr)]
        # A condition also goes to the reasoning behind statically_known_true.
        for symbol, size in loops.items():
            most = size - 1 if size.is_Integer else self.infinity
            env.var_to_range[symbol] = self.value_ranges.ValueRanges(0, most)
            facts.append(symbol < size)
        known = env._maybe_evaluate_static(expr, axioms=tuple(facts))
        return [expr if known is None else known]

    def read(self, expr):
        table = {
            "FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%", "Min": "min", "Max": "max",
            "And": "and", "Or": "or", "Equality": "==", "Unequality": "!=", "LessThan": "<=",
            "StrictLessThan": "<", "GreaterThan": ">=", "StrictGreaterThan": ">",
            "BitwiseFn_bitwise_and": "&", "BitwiseFn_bitwise_or": "|", "BitwiseFn_bitwise_xor": "^",
        }  # fmt: skip
        kind = type(expr).__name__
        if kind in ("BooleanTrue", "BooleanFalse", "bool"):
            return int(bool(expr))
        if expr.is_Integer:
            return int(expr)
        if expr.is_Symbol:
            return expr.name
        if expr.is_Add:
            return chain("+", sorted(map(self.read, expr.args), key=lambda t: negated(t) is not None))
        if expr.is_Mul:
            # Sizes are multiplied first, so that the terms of a sum can share the product.
            factors = sorted(expr.args, key=lambda f: (not f.is_Integer, not f.is_positive))
            product = chain("*", [self.read(abs(f) if f.is_Integer else f) for f in factors if f != -1])
            return ("neg", product) if factors[0].is_Integer and factors[0] < 0 else product
        if kind in ("Pow", "PowByNatural") and expr.args[1].is_Integer and expr.args[1] > 0:
            return chain("*", [self.read(expr.args[0])] * int(expr.args[1]))
        args = [self.read(arg) for arg in expr.args]
        if kind in table:
            return chain(table[kind], args)
        if kind == "ModularIndexing":
            return ("%", args[0] if args[1] == 1 else ("//", *args[:2]), args[2])
        if kind == "PowByNatural" and args[0] == 2:
            return ("<<", 1, args[1])
        if kind == "Abs":
            return ("max", args[0], ("neg", args[0]))
        if kind in ("Where", "Not"):
            return (kind.lower(), *args)
        if kind == "Identity":
            return args[0]
        raise Unsupported(kind)


class Isl(Peer):
    """A piecewise quasi-affine function, gisted by its domain and put through the AST builder."""

    OPERATION_LIMIT = 1_000_000  # isl's own count of steps; a signal cannot interrupt it.

    def __init__(self):
        import islpy

        self.isl = islpy

    def simplify(self, problem):
        isl, context = self.isl, self.isl.Context()
        context.set_max_operations(self.OPERATION_LIMIT)
        Pw = isl.PwAff
        domain = isl.Set(f"[{', '.join(problem.ranges)}] -> {{ : }}", context=context)
        space = isl.LocalSpace.from_space(domain.get_space())

        def value(number):
            return isl.Val(str(number), context=context)

        def constant(number):
            return Pw.from_aff(isl.Aff.val_on_domain(space, value(number)))

        def variable(name):
            return Pw.var_on_domain(space, isl.dim_type.param, list(problem.ranges).index(name))

        table = {
            "+": Pw.add, "-": Pw.sub, "*": Pw.mul, "neg": Pw.neg, "min": Pw.min, "max": Pw.max,
            "//": lambda a, b: a.div(b).floor(), "%": lambda a, b: a.sub(a.div(b).floor().mul(b)),
            "cdiv": lambda a, b: a.div(b).ceil(), "tdiv": Pw.tdiv_q, "trem": Pw.tdiv_r,
            "<": Pw.lt_set, "<=": Pw.le_set, ">": Pw.gt_set, ">=": Pw.ge_set, "==": Pw.eq_set,
            "!=": Pw.ne_set, "and": isl.Set.intersect, "or": isl.Set.union, "not": isl.Set.complement,
            "where": lambda c, a, b: a.intersect_params(c).union_add(b.intersect_params(c.complement())),
        }  # fmt: skip

        def apply(tree, *args):
            op = tree[0]
            if op in ("<<", ">>") and isinstance(tree[2], int):
                return table["*" if op == "<<" else "//"](args[0], constant(2 ** tree[2]))
            if op == "&" and isinstance(tree[2], int) and tree[2] >= 0 and tree[2] & (tree[2] + 1) == 0:
                return args[0].mod_val(value(tree[2] + 1))
            if op not in table:
                raise Unsupported(op)
            divides = op in ("//", "%", "cdiv", "tdiv", "trem")
            if (divides and not args[1].is_cst()) or (op == "*" and not any(arg.is_cst() for arg in args)):
                raise Unsupported("not affine")
            result = table[op](*args)
            # Simplifying as it goes keeps the nested divisions from piling up.
            return result.gist_params(domain) if divides else result

        build = builder(constant, variable, apply, isl.Set.indicator_function, Pw.non_zero_set)
        try:
            for name, (low, high) in problem.ranges.items():
                if low is not None:
                    domain = domain.intersect(variable(name).ge_set(build(low)))
                if high is not None:
                    with contextlib.suppress(Unsupported):
                        domain = domain.intersect(variable(name).lt_set(build(high)))
            for fact in problem.facts:
                with contextlib.suppress(Unsupported):
                    domain = domain.intersect(build(fact, True))
            result = build(problem.tree, is_condition(problem.tree)).gist_params(domain).coalesce()
            printer = isl.AstBuild.from_context(domain)
            return [
                (printer.expr_from_set if is_condition(problem.tree) else printer.expr_from_pw_aff)(result)
            ]
        except isl.Error as error:
            if "maximal number of operations" in str(error):
                raise TooSlow from error
            raise
        finally:
            context.set_max_operations(0)

    def read(self, expr):
        table = {
            "add": "+", "sub": "-", "mul": "*", "minus": "neg", "div": "//", "fdiv_q": "//",
            "pdiv_q": "//", "pdiv_r": "%", "zdiv_r": "%", "min": "min", "max": "max", "cond": "where",
            "select": "where", "and_": "and", "and_then": "and", "or_": "or", "or_else": "or",
            "eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
        }  # fmt: skip
        if expr.get_type() == self.isl.ast_expr_type.int:
            return expr.get_val().to_python()
        if expr.get_type() == self.isl.ast_expr_type.id:
            return expr.get_id().get_name()
        op = table[expr.get_op_type().name]
        args = [self.read(expr.get_op_arg(k)) for k in range(expr.get_op_n_arg())]
        return (op, *args) if op in ("neg", "where") else chain(op, args)


PEERS = {"tinygrad": Tinygrad, "tvm": Tvm, "inductor": Inductor, "isl": Isl}


@contextlib.contextmanager
def cpu_limit(seconds):
    def expire(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def answer(peer, case, caches=()):
    """{"id", "expr", "ms"}. With no correct answer, "expr" is None and "why" says why.

    "wrong" lists the results, cheaper than "expr", that differ in value from the case.
    """
    problem, row = Problem(case), {"id": case["id"], "expr": None}
    try:
        peer.prepare(problem)
        for cache in caches:
            cache.cache_clear()
        with cpu_limit(TIME_LIMIT_S):
            start = time.thread_time()
            stages = peer.simplify(problem)
            row["ms"] = round((time.thread_time() - start) * 1000, 3)
        texts = {render(peer.read(stage)): number for number, stage in reversed(list(enumerate(stages)))}
        for text in sorted(texts, key=lambda text: (score.cost(text), texts[text])):
            if (point := score.counterexample(case, text)) is None:
                return {**row, "expr": text}
            row.setdefault("wrong", []).append({"stage": texts[text], "expr": text, "at": point})
        row["why"] = "wrong"
    except TooSlow:
        row["why"] = "too slow"
    except Unsupported as error:
        row["why"] = f"unsupported: {error}"
    except Exception as error:  # The peer's own failure is a result too.
        row["why"] = f"failed: {type(error).__name__}: {str(error)[:200]}"
    return row
