"""What the server counts, for Prometheus. No label or device's name is among it."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """One server's counts, since it started."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="airglance", registry=registry)

        self.uplinks = counter("uplinks", "Packets from cameras.", "network", "fate")
        self.uplink_bytes = counter("uplink_bytes", "Bytes of their frames.", "network")
        self.downlinks = counter("downlinks", "Replies to cameras.", "network", "fate")
        self.downlink_bytes = counter("downlink_bytes", "Bytes of those sent.", "network")
        self.sightings = counter("sightings", "Answers that were announced.", "answer")
        self.letters = counter("deliveries", "Attempts at downlinks and notices.", "fate")
        self.refusals = counter("http_refusals", "Requests that were refused.", "status")
        self.search_s = Histogram(
            "airglance_search_seconds", "Time to search.", buckets=_BUCKETS_S, registry=registry
        )
        self.waiting = Gauge(
            "airglance_deliveries_waiting", "Downlinks and notices not yet sent.", registry=registry
        )
        self.photos = Gauge("airglance_photos", "Photos in the gallery.", registry=registry)
