"""Reads a published NodeResourceTopology as a consumer would. An absent object has nothing in it."""

from testbed.client import Json


def attributes(holder: Json | None) -> dict[str, str]:
    """Of the object, or of one zone."""
    return {each["name"]: each["value"] for each in (holder or {}).get("attributes", [])}


def amounts(nrt: Json | None, resource: str, field: str = "available") -> list[int]:
    """A resource's `available`, `allocatable` or `capacity` in each zone that lists it."""
    entries = (entry for zone in (nrt or {}).get("zones", []) for entry in zone.get("resources", []))
    return [int(entry[field]) for entry in entries if entry["name"] == resource]
