"""Scraping a worker's metrics."""

import httpx2
from prometheus_client.parser import text_string_to_metric_families


def scrape(url):
    """Samples by name, with a label's value in brackets: `moorlog_batches[sealed]`. {} if down."""
    try:
        text = httpx2.get(f"{url}/metrics", timeout=30).raise_for_status().text
    except httpx2.TransportError:
        return {}
    return {
        sample.name + "".join(f"[{value}]" for value in sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
