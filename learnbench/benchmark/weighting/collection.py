"""A collection of materials with gold concepts, and its JSON Lines file format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from learnbench.benchmark.datasets.jsonl import JsonLinesFormat
from learnbench.benchmark.weighting.material import Article, Link, Material, Node

FILE_FORMAT = JsonLinesFormat("collection", 1)
GOLD_NODE_TYPES = ("identified", "related", "category", "unreachable")  # in order of precedence
GoldLabels = Sequence[Sequence[str]]  # each label lists the concept ids that match the label


@dataclass(frozen=True)
class LabeledMaterial:
    id: str
    material: Material
    gold: GoldLabels

    def get_gold_node_type(self, label: Sequence[str]) -> str:
        """Return the type of the node that matches `label`. Categories also match by name."""
        nodes = self.material.nodes
        node_types: set[str] = {nodes[node_id].type for node_id in label if node_id in nodes}
        names = {node_id.rpartition(":")[2].lower() for node_id in label}
        if any(node.type == "category" and node.article.name in names for node in nodes.values()):
            node_types.add("category")
        return min(node_types, key=GOLD_NODE_TYPES.index, default="unreachable")


@dataclass(frozen=True)
class Collection:
    examples: Sequence[LabeledMaterial]
    note: str = ""  # shown below the dataset's table
    caveat: str = ""  # a short form of `note`, shown in the table's title

    def count_gold_node_types(self) -> dict[str, int]:
        """Count the gold labels by node type, as in Figure 7 of the EduKG paper."""
        counts = Counter(
            example.get_gold_node_type(label) for example in self.examples for label in example.gold
        )
        return {node_type: counts[node_type] for node_type in GOLD_NODE_TYPES}

    def save(self, path: Path) -> None:
        """Write one row with the distinct articles, and then one row per material."""
        articles = {
            node_id: node.article
            for example in self.examples
            for node_id, node in example.material.nodes.items()
        }
        counts = {
            "materials": len(self.examples),
            "articles": len(articles),
            "gold concepts": sum(len(example.gold) for example in self.examples),
        }
        rows = [{"articles": articles}, *map(_serialize_example, self.examples)]
        FILE_FORMAT.write(path, {"counts": counts, "note": self.note, "caveat": self.caveat}, rows)

    @staticmethod
    def load(path: Path) -> "Collection":
        header, examples, articles = FILE_FORMAT.read_header(path), [], {}
        for row in FILE_FORMAT.read_verified_rows(path):
            if "articles" in row:
                articles = {
                    node_id: Article(**fields) for node_id, fields in row["articles"].items()
                }
            elif "gold" in row:
                nodes = {
                    node_id: Node(node_type, articles[node_id], link and Link(**link))
                    for node_id, (node_type, link) in row["nodes"].items()
                }
                edges = [(source, target) for source, target in row["edges"]]
                material = Material(title=row["title"], text=row["text"], nodes=nodes, edges=edges)
                examples.append(LabeledMaterial(row["id"], material, row["gold"]))
        return Collection(examples, header["note"], header["caveat"])


def _serialize_example(example: LabeledMaterial) -> dict[str, Any]:
    nodes = {node_id: (node.type, node.link) for node_id, node in example.material.nodes.items()}
    return {"id": example.id, **vars(example.material), "nodes": nodes, "gold": example.gold}
