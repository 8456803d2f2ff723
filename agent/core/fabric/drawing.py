"""The fabric as a tree, for a terminal."""

from collections import defaultdict
from collections.abc import Iterator

from agent.core.fabric.graph import Fabric, Switch, switch_tree
from agent.core.fabric.hostlist import compress
from agent.core.fabric.vocabulary import Vocabulary
from agent.core.text import one_line


def draw(fabric: Fabric, vocabulary: Vocabulary) -> Iterator[str]:
    def branches(switch: Switch, indent: str) -> Iterator[str]:
        by_domain = defaultdict(list)
        for host in switch.hosts:
            place = fabric.hosts[host]
            by_domain["/".join(filter(None, (place.domain, place.sub_domain)))].append(host)
        rows: list[tuple[str, Switch | None]] = [
            (f"{vocabulary.tier(child.tier) or f'tier-{child.tier}'} {child.name}", child)
            for child in switch.switches.values()
        ]
        for domain, hosts in sorted(by_domain.items()):
            rows.append((compress(hosts) + (f"  ({vocabulary.domain} {domain})" if domain else ""), None))
        for number, (text, child) in enumerate(rows, 1):
            last = number == len(rows)
            yield indent + ("└── " if last else "├── ") + one_line(text)
            if child:
                yield from branches(child, indent + ("    " if last else "│   "))

    yield f"fabric (nodes: {len(fabric.hosts)})"
    yield from branches(switch_tree(fabric), "")
