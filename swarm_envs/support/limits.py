"""The stated limits on input. docs/task-file.md lists them."""

from swarm_envs.support.errors import InputError

AGENTS = 2_000_000
CELLS = 1024 * 1024
MACHINE_STATES = 20_000
MACHINE_EDGES = 200_000
STATES_TIMES_CELLS = 2**26
NAMES = 63  # zones, propositions and conditions: each is one bit of a signed 64-bit integer
OPTIMISED_AGENTS = 20_000
CONFIRM = 10_000
EXCHANGES = 20_000_000
MAX_CYCLES = 10**9
EXPRESSION_DEPTH = 50
PROPOSITION_DEPTH = 6  # propositions that use propositions
EXPRESSION_LENGTH = 5_000
GUARD_TERMS = 1_000_000
TEMPORAL_OPERATORS = 200
DIAGRAM_NODES = 200_000  # of the decision diagrams that translate a temporal formula
POLYNOMIAL_DEGREE = 8
POLYNOMIAL_TERMS = 500
FILE_BYTES = 8 * 2**20
YAML_DEPTH = 20
YAML_VALUES = 1_000_000  # counted with every alias expanded
ARRAY_BYTES = 2 * 2**30


def require_memory(what: str, size: int, way_out: str, limit: float = ARRAY_BYTES) -> None:
    """Refuse an allocation before it is made."""
    if size > limit:
        raise InputError(
            f"{what} would take {size / 2**30:,.2f} GiB, over the limit of "
            f"{limit / 2**30:,.2f} GiB; {way_out}"
        )
