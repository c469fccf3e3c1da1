"""What settings can tell of a user's subclass of one of our two agents."""

from abm_recourse.settings import InputError


def check_agent(agent: type | None, base: str, key: str = "") -> None:
    """By the mark that each of our two agent classes carries, so that settings import neither."""
    if agent is not None and getattr(agent, "_agent_base", None) != base:
        raise InputError(f"should be a subclass of {base}", key)


def overrides(agent: type | None, *methods: str) -> bool:
    """Whether a subclass of one of our agents has its own version of any of these."""
    if agent is None:
        return False
    ours = next(parent for parent in agent.__mro__ if "_agent_base" in vars(parent))
    return any(getattr(agent, name) is not getattr(ours, name) for name in methods)
