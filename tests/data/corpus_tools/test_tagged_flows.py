"""Outcomes, flows and the flow diagram."""

import re
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_corpora import make_tagged_batch

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_tools.report.tags.flow_diagram import lay_out_flow_diagram
from galaxy_data.corpus_tools.report.tags.flows import MAIN_ACT_LABELS, count_flows, find_flow_steps
from galaxy_data.corpus_tools.report.tags.outcomes import OUTCOMES, classify_outcomes
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns

TURNS = st.builds("{}:{}".format, st.sampled_from("us"), st.lists(st.sampled_from(ACTS), max_size=2).map(",".join))
SCRIPTS = st.lists(st.lists(TURNS, min_size=1, max_size=8).map(" ".join), min_size=1, max_size=25)


def summarize_scripts(scripts):
    turns = TaggedTurns(make_tagged_batch(scripts))
    return pd.DataFrame(find_flow_steps(turns) | {"outcome": classify_outcomes(turns)})


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("u:request s:notify_success u:thank_you s:reqalts u:negate s:bye", "success"),
        ("u:request s:notify_failure u:inform s:notify_success", "success"),
        ("u:request s:notify_failure,notify_success", "success"),
        ("u:request s:dont_understand u:request s:notify_success", "success"),
        ("u:request s:notify_success u:request s:notify_failure u:bye", "failure"),
        ("u:request s:notify_failure,offer u:negate s:bye", "failure"),
        ("u:request s:notify_failure u:inform s:offer", "unstated"),
        ("u:request s:notify_success u:request s:dont_understand u:inform,bye s:bye", "not_understood"),
        ("u:request s:inform u:repeat", "not_understood"),
        ("u:request s:inform u:repeat s:inform u:thank_you", "unstated"),
        ("u:notify_success s:welcome", "unstated"),
        ("u: s:", "unstated"),
    ],
)
def test_outcome_follows_its_definition(script, expected):
    assert OUTCOMES[summarize_scripts([script])["outcome"][0]].name == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "s:hi,request u:hi s:request u:hi,inform s:inform,request u:inform s:expl-confirm u:affirm "
            "s:inform,notify_success u:thank_you s:reqalts u:negate s:bye",
            ["inform", "request", "affirm", "notify_success"],
        ),
        ("u:request s:inform u:bye", ["request", "inform", None, None]),
        ("u:request s:offer u:reqalts", ["request", "offer", "reqalts", None]),
        ("u:hi s:", [None] * 4),
    ],
)
def test_flow_has_the_first_and_last_exchange_without_courtesies(script, expected):
    steps = summarize_scripts([script]).drop(columns="outcome").iloc[0]
    assert [[*MAIN_ACT_LABELS, None][step] for step in steps] == expected


@given(SCRIPTS)
def test_a_dialog_does_not_depend_on_its_neighbors(scripts):
    expected = pd.concat([summarize_scripts([script]) for script in scripts], ignore_index=True)
    assert summarize_scripts(scripts).equals(expected)


@given(SCRIPTS)
def test_every_column_of_the_diagram_holds_every_dialog(scripts):
    dialogs = summarize_scripts(scripts)
    diagram = lay_out_flow_diagram(count_flows(dialogs))
    for x in diagram.column_titles:
        nodes = [node for node in diagram.nodes if node.x == x]
        assert sum(node.dialog_count for node in nodes) == len(scripts) and len(nodes) <= 6
        assert all(node.y + node.height <= diagram.height for node in nodes)
    link_counts = Counter()
    for link in diagram.links:
        x, y, thickness = map(float, re.match(r"M(\S+) (\S+)C.*v(\S+)C", link.path).groups())
        assert any(
            node.x + diagram.node_width == x and node.y - 0.02 <= y <= node.y + node.height - thickness + 0.02
            for node in diagram.nodes
        )
        link_counts[link.outcome] += link.dialog_count
    assert link_counts == Counter(OUTCOMES[index] for index in [*dialogs["outcome"]] * 4)
