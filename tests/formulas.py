"""Random temporal formulas, and what they mean by the definition."""

NAMES = "abc"


def random_formula(random, depth):
    if depth == 0 or random.random() < 0.1:
        return random.choice(NAMES)
    operator = random.choice(["!", "F", "F", "G", "X", "&", "&", "|", "U", "R", "W", "->", "<->"])
    terms = 1 if operator in ("!", "F", "G", "X") else 2
    return (operator, *(random_formula(random, depth - 1) for _ in range(terms)))


def written(formula):
    if isinstance(formula, str):
        return formula
    operator, *terms = formula
    parts = [f"({written(term)})" for term in terms]
    return f"{operator} {parts[0]}" if len(parts) == 1 else f" {operator} ".join(parts)


def truths(formula, trace):
    """Whether it holds from each step of the trace on."""
    if isinstance(formula, str):
        return [formula in label for label in trace]
    operator, *terms = formula
    p, q = (truths(term, trace) for term in (terms[0], terms[-1]))
    end = len(trace)

    def until(i):
        return any(q[j] and all(p[i:j]) for j in range(i, end))

    meaning = {
        "!": lambda i: not p[i],
        "&": lambda i: p[i] and q[i],
        "|": lambda i: p[i] or q[i],
        "->": lambda i: not p[i] or q[i],
        "<->": lambda i: p[i] == q[i],
        "X": lambda i: i + 1 < end and p[i + 1],
        "F": lambda i: any(p[i:]),
        "G": lambda i: all(p[i:]),
        "U": until,
        "W": lambda i: until(i) or all(p[i:]),
        "R": lambda i: all(q[j] or any(p[i:j]) for j in range(i, end)),
    }
    return [meaning[operator](i) for i in range(end)]
