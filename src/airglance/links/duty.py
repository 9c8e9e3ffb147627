"""How long a packet keeps its radio from sending again. A camera can import this."""

DAY_S = 86_400


def held_s(airtime_s: float, duty_cycle: float, pause_s: float) -> float:
    """Return the time from a packet's start to the earliest start of the next."""
    return max(airtime_s / duty_cycle, airtime_s + pause_s)
