"""What /metrics reports. No label holds a key, an id or a user's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

registry = CollectorRegistry()
ProcessCollector(registry=registry)

requests = Counter("lenbeam_requests", "Requests answered.", ["route", "status"], registry=registry)
seconds = Histogram("lenbeam_request_seconds", "Time to the answer.", ["route"], registry=registry)
characters = Counter("lenbeam_characters", "Characters translated.", registry=registry)
flags = Counter("lenbeam_flags", "Translations with each flag.", ["flag"], registry=registry)
queue = Gauge("lenbeam_queue", "Requests that are being translated, or wait.", registry=registry)
documents = Gauge(
    "lenbeam_documents", "Files that are being translated, or wait.", registry=registry
)
