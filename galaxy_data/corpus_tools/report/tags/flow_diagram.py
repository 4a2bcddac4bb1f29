"""Lays out the flows as a Sankey diagram: a column per stage, and links split by outcome."""

from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from galaxy_data.corpus_tools.report.tags.flows import FLOW_COLUMNS, STAGE_TITLES, STEP_LABELS
from galaxy_data.corpus_tools.report.tags.outcomes import OUTCOMES, Outcome

_MAX_NAMED_NODES = 5
_OTHER_STEP = len(STEP_LABELS)
# In SVG user units. A column's nodes sum to `_FLOW_HEIGHT`, and the gap above each node holds its label.
_COLUMN_PITCH, _NODE_WIDTH, _LAST_COLUMN_WIDTH = 215, 14, 180
_HEADER_HEIGHT, _NODE_GAP, _FLOW_HEIGHT = 24, 26, 300


@dataclass(frozen=True)
class Node:
    x: float
    y: float
    height: float
    label: str
    dialog_count: int
    outcome: Outcome | None
    """Set in the last column."""


@dataclass(frozen=True)
class Link:
    path: str
    """SVG path data."""
    label: str
    dialog_count: int
    outcome: Outcome


@dataclass(frozen=True)
class FlowDiagram:
    width: float
    height: float
    column_titles: dict[int, str]
    """By x coordinate."""
    nodes: list[Node]
    links: list[Link]
    node_width: float = _NODE_WIDTH


def lay_out_flow_diagram(flow_counts: pd.DataFrame) -> FlowDiagram:
    """Lay out the result of `count_flows`. Each stage's rare steps are merged into one node."""
    flows = flow_counts.copy()
    dialog_height = _FLOW_HEIGHT / flows["dialog_count"].sum()
    nodes: dict[str, list[Node]] = {}
    for column_index, column in enumerate(FLOW_COLUMNS):
        counts = flows.groupby(column)["dialog_count"].sum()
        if column != "outcome":
            counts = _merge_rare_steps(counts)
        # From here on, `flows` holds indices into each column's nodes.
        node_indices = {value: index for index, value in enumerate(counts.index)}
        flows[column] = flows[column].map(node_indices).fillna(len(counts) - 1).astype(int)
        nodes[column], y = [], float(_HEADER_HEIGHT + _NODE_GAP)
        for value, count in counts.items():
            outcome = OUTCOMES[value] if column == "outcome" else None
            label = outcome.label if outcome else (*STEP_LABELS, "other acts")[value]
            nodes[column].append(
                Node(column_index * _COLUMN_PITCH, y, count * dialog_height, label, count, outcome)
            )
            y += count * dialog_height + _NODE_GAP
    all_nodes = [node for column_nodes in nodes.values() for node in column_nodes]
    return FlowDiagram(
        width=len(STAGE_TITLES) * _COLUMN_PITCH + _LAST_COLUMN_WIDTH,
        height=max(node.y + node.height for node in all_nodes) + 2,
        column_titles={
            index * _COLUMN_PITCH: title for index, title in enumerate([*STAGE_TITLES.values(), "Outcome"])
        },
        nodes=all_nodes,
        links=[link for columns in pairwise(FLOW_COLUMNS) for link in _lay_out_links(flows, nodes, *columns)],
    )


def _merge_rare_steps(counts: pd.Series) -> pd.Series:
    counts = counts.sort_values(ascending=False, kind="stable")
    if len(counts) <= _MAX_NAMED_NODES + 1:
        return counts
    other_count = counts.iloc[_MAX_NAMED_NODES:].sum()
    return pd.concat([counts.iloc[:_MAX_NAMED_NODES], pd.Series({_OTHER_STEP: other_count})])


def _lay_out_links(flows: pd.DataFrame, nodes: dict[str, list[Node]], left: str, right: str) -> list[Link]:
    keys = {"source": flows[left], "target": flows[right], "outcome": flows["outcome"]}
    links = pd.DataFrame(keys | {"dialog_count": flows["dialog_count"]}).groupby(list(keys), as_index=False).sum()
    # Both ends of a node stack its links by outcome first, so that each outcome's band continues through it.
    links = links.sort_values(["outcome", "source", "target"])
    for end in ("source", "target"):
        links[f"{end}_offset"] = links.groupby(end)["dialog_count"].cumsum() - links["dialog_count"]
    result = []
    for link in links.itertuples():
        source, target = nodes[left][link.source], nodes[right][link.target]
        dialog_height = source.height / source.dialog_count
        x0, x1 = source.x + _NODE_WIDTH, target.x
        y0, y1 = source.y + link.source_offset * dialog_height, target.y + link.target_offset * dialog_height
        middle, thickness = (x0 + x1) / 2, link.dialog_count * dialog_height
        path = (
            f"M{x0} {y0:.2f}C{middle} {y0:.2f} {middle} {y1:.2f} {x1} {y1:.2f}v{thickness:.2f}"
            f"C{middle} {y1 + thickness:.2f} {middle} {y0 + thickness:.2f} {x0} {y0 + thickness:.2f}z"
        )
        outcome = nodes["outcome"][link.outcome].outcome
        assert outcome is not None
        result.append(Link(path, f"{source.label} → {target.label}", link.dialog_count, outcome))
    return result
