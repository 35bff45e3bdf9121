"""Rules and declarations as egglog's parser reads them.

A term is an int, the name of a variable, or a tuple of a head and its operands.
"""

import functools
from typing import NamedTuple

from egglog import bindings

from restride.backend.syntax import ROOT


class Rule(NamedTuple):
    name: str
    ruleset: str
    query: tuple
    actions: tuple


class Table(NamedTuple):
    inputs: tuple
    output: str | None
    merge: tuple | None = None


class Program(NamedTuple):
    rules: tuple
    tables: dict


def _term(node):
    match node:
        case bindings.Var():
            return node.name
        case bindings.Lit():
            value = node.value.value
            return value if type(value) is int else (f"literal {value!r}",)
        case bindings.Call():
            return (node.name, *map(_term, node.args))
        case bindings.Fact() | bindings.Expr_():
            return _term(node.expr)
        case bindings.Eq():
            return ("=", _term(node.left), _term(node.right))
        case bindings.Union():
            return ("union", _term(node.lhs), _term(node.rhs))
        case bindings.Set():
            return ("set", (node.lhs, *map(_term, node.args)), _term(node.rhs))
        case bindings.Let():  # The prover gives it no meaning, so no proved rule has one.
            return ("let", node.lhs, _term(node.rhs))
        case bindings.Panic():
            return ("panic",)
    raise NotImplementedError(f"the prover cannot read {node}")


@functools.cache
def read(source):
    """Any command but a declaration, `rule` or `rewrite` is an error: it could state something unproved."""
    rules, tables = [], {}
    for command in bindings.EGraph().parse_program(source):
        match command:
            case bindings.RuleCommand(rule=rule):
                query, actions = tuple(map(_term, rule.body)), tuple(map(_term, rule.head))
                rules.append(Rule(rule.name, rule.ruleset, query, actions))
            case bindings.RewriteCommand(rewrite=rewrite, subsume=False):
                left, right, *guards = map(_term, (rewrite.lhs, rewrite.rhs, *rewrite.conditions))
                assert ROOT not in variables(left, right, *guards), f"{ROOT} is the reader's own variable"
                query = (("=", ROOT, left), *guards)
                rules.append(Rule(rewrite.name, command.name, query, (("union", ROOT, right),)))
            case bindings.Datatype():
                tables |= {each.name: Table(tuple(each.types), command.name) for each in command.variants}
            case bindings.Constructor():
                tables[command.name] = Table(tuple(command.schema.input), command.schema.output)
            case bindings.FunctionCommand():
                merge = command.merge and _term(command.merge)
                tables[command.name] = Table(tuple(command.schema.input), command.schema.output, merge)
            case bindings.Relation():
                tables[command.name] = Table(tuple(command.inputs), None)
            case bindings.Sort() | bindings.AddRuleset():
                pass
            case _:
                raise NotImplementedError(f"the prover cannot read {command}")
    return Program(tuple(rules), tables)


def text(term):
    return f"({' '.join(map(text, term))})" if isinstance(term, tuple) else str(term)


def subterms(*terms):
    for term in terms:
        yield term
        if isinstance(term, tuple):
            yield from subterms(*term[1:])


def calls(*terms):
    return [term for term in subterms(*terms) if isinstance(term, tuple)]


def variables(*terms):
    return {term for term in subterms(*terms) if isinstance(term, str)}


def sort_of(term, sorts, tables):
    """The sort of a term, or None while that of a variable in it is missing from `sorts`."""
    if not isinstance(term, tuple):
        return "i64" if isinstance(term, int) else sorts.get(term)
    if term[0] in tables:
        return tables[term[0]].output
    operands = [sort_of(operand, sorts, tables) for operand in term[1:]]
    return None if None in operands else "BigInt" if term[0] == "bigint" else operands[0]


def bound_variables(query, tables):
    """The sort of each variable to which the query gives a value."""
    sorts = {}
    for head, *operands in calls(*query):
        if head in tables:
            sorts |= {
                x: sort for x, sort in zip(operands, tables[head].inputs, strict=True) if isinstance(x, str)
            }
    equations = [fact[1:] for fact in query if fact[0] == "="]
    for a, b in equations * len(equations):
        for name, value in ((a, b), (b, a)):
            if isinstance(name, str) and (sort := sort_of(value, sorts, tables)):
                sorts.setdefault(name, sort)
    return sorts


def without_each_guard(rule, tables):
    """(guard, the rule without it). A guard is any fact that can go and leave every variable bound."""
    for place, fact in enumerate(rule.query):
        rest = rule.query[:place] + rule.query[place + 1 :]
        if variables(*rest, *rule.actions) <= bound_variables(rest, tables).keys():
            yield text(fact), rule._replace(query=rest)
