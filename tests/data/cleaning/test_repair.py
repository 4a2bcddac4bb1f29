"""The `repair` profile. Every text is made up."""

import pyarrow as pa
import pytest
from helpers import chat, lines
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.cleaning.repair import repair_texts

QUESTION = "Can you help me with this?"
ATTRIBUTION = "On Mon, Jan 4, 2027 at 10:02 Support <help@example.com> wrote:"
GERMAN = "Ich suche ein günstiges Restaurant im Norden der Stadt, das heute noch geöffnet hat."


def repair_text(text):
    return repair_texts(pa.array([text]))[0][0].as_py()


@pytest.mark.parametrize(
    "text",
    [
        "Like this:\n\n```python\ndef double(n):\n    # twice the input\n    return n * 2\n```\n\n1. Run it.",
        "    first()\n    second()",
        "name\tsize\nlamp    12",
        "Wrap it in `<b>` and `</b>`.",
        "Write `&amp;` for it:\n```html\n<p>a &lt; b</p>\n```",
        'My page is:\n<div class="a">\n  <p>Hello</p>\n</div>',
        "Use <br> for a line break.",
        "<div> is a block element.",
        "It holds if a <b and c> d, for List<String> too.",
        "Done, and I rate it ★★★★☆.",
        "👍🏽 ❤️ 👨‍👩‍👧 1️⃣ 🇳🇴",
        "It is *very* **good**.",
        "> A quotation\n\nand my view of it.",
        "In 1605 Cervantes wrote:\n> Somewhere in La Mancha",
        "Summarize this:\nFrom: Ann\nTo: Bob\nSubject: Lunch\n\nNoon?",
        "See below.\n\n---------- Forwarded message ---------\nFrom: Ann\nDate: Monday\nSubject: Lunch\n\nNoon?",
        "My trip is this.\nFrom: Oslo\nTo: Bergen\nDate: Friday",
    ],
)
def test_text_is_unchanged(text):
    assert repair_text(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" one\r\ntwo\rthree\u2028four\u00a0five \n", "one\ntwo\nthree\nfour five"),
        ("be\x00l\u200bl\u200d ﬁne ＡＢ 5 m² cafe\u0301", "bell fine AB 5 m² café"),
        ("fish &amp; chips &amp;quot;here&amp;quot; &#233; a&copy=1", 'fish & chips "here" é a&copy=1'),
        ("<p>Please clear your <b>cookies</b>.</p>", "Please clear your cookies."),
        ("<p>One\n  line</p><p>Two<br>Three</p>", "One line\n\nTwo\nThree"),
        ("<div>Hi,</div><div><br></div><div>Yes&nbsp;&amp; no</div>", "Hi,\n\nYes & no"),
        ("one＜ｂｒ＞two", "one\ntwo"),
        ("&lt;p&gt;Escaped twice&lt;/p&gt;", "Escaped twice"),
        ("<p>Type &lt;b&gt; or &amp;lt;</p>", "Type <b> or &lt;"),
        ("It is <b>that</b> good.\nUse `<i>` too.", "It is that good.\nUse `<i>` too."),
        ("<ol><li>Save<ul><li>twice</li></ul></li><li>Run</li></ol>", "1. Save\n  - twice\n2. Run"),
        ("<table><tr><td>a</td><td>1</td></tr><tr><td>b</td><td>2</td></tr></table>", "a | 1\nb | 2"),
        ("<p>Run <code>ls</code>:</p><pre>if a:\n    b()</pre>", "Run `ls`:\n\n```\nif a:\n    b()\n```"),
        ('<p>See <a href="https://example.com/a">this</a>.</p>', "See this (https://example.com/a)."),
        ('<p>Look:<img src="a.png"><img src="t.gif" width="1"></p>', "Look: <attachment>"),
        ("<p>Ann <ann@example.com></p>\n<attachment>", "Ann <ann@example.com>\n\n<attachment>"),
        ('<html><head><style>p{}</style></head><p>Shown<o:p></o:p></p><p style="display:none">No</p>', "Shown"),
        (f"December.\n\n{ATTRIBUTION}\n> Which month is it?\n>\n> > Earlier", "December."),
        (f"December.\n\n{ATTRIBUTION}\nWhich month is it?", "December."),
        ("December.\n\nOn Mon, Jan 4, 2027 at 10:02 Support <\nhelp@example.com> wrote:\n\n> Which?", "December."),
        (f"{ATTRIBUTION}\n> Which month?\nDecember.\n> Which day?\nThe 4th.", "December.\nThe 4th."),
        ("December.\n\n-----Original Message-----\nFrom: Support\nWhich month?", "December."),
        ("December.\n________________\nFrom: Support\nSent: Monday\nTo: Ann\nSubject: Re\n\nWhich?", "December."),
        ("December.\n\n##- Please type your reply above this line -##\n\nWhich month?", "December."),
        (
            "<div>December.</div><div>On 4 Jan 2027, Support wrote:</div><blockquote>Which?</blockquote>",
            "December.",
        ),
        ('<div>December.</div><blockquote type="cite">Which month?</blockquote>', "December."),
    ],
)
def test_text_is_repaired(text, expected):
    assert repair_text(text) == expected


FRAGMENTS = ["<p>", "</p>", "<br>", "<ul>", "<li>", "<pre>", "`", "```", "&#1;", "&#13;", "\n", "> ", ATTRIBUTION]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4)).map("".join), max_size=5))
def test_each_row_is_repaired_alone_and_has_no_control_character(texts):
    repaired = repair_texts(pa.array(texts, pa.string()))[0].to_pylist()
    assert repaired == [repair_text(text) for text in texts]
    assert not {chr(code) for code in [*range(9), *range(11, 32), *range(127, 160)]} & set("".join(repaired))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Both are at https://example.com/oil?session=f00d today.", "Both are at <url> today."),
        ("Look at ｈｔｔｐ：／／example.com／oil for that.", "Look at <url> for that."),
        ("See www.example.com, example.com/help or <https://example.com>.", "See <url>, <url> or <url>."),
        (
            "See [the page](https://example.com/a_(b)) (or http://example.com).",
            "See [the page](<url>) (or <url>).",
        ),
        ("Amazon.com sells it, and/or Node.js/React.", "Amazon.com sells it, and/or Node.js/React."),
        ("Run `curl https://example.com/a`.", "Run `curl https://example.com/a`."),
        ("Run `curl 'https://example.com/a?token=f00d'`.", "Run `curl '<url>'`."),
        ("This is FUCKING late, you dick.", "This is <profanity> late, you <profanity>."),
        ("A cocktail in Scunthorpe with Dick Van Dyke", "A cocktail in Scunthorpe with Dick Van Dyke"),
        ("👍", "👍"),
        ("yes yes yes", "yes yes yes"),
        ("It is a long answer. " * 400 + "End.", "It is a long answer. " * 400 + "End."),
    ],
    ids=lambda text: text[:30],
)
def test_repair_profile_keeps_the_turn(clean, text, expected):
    assert clean([[QUESTION, text]], "repair").dialogs == [[QUESTION, expected]]


def test_merged_messages_are_joined_by_a_line_break(build):
    record = chat("0", [QUESTION, "Yes."])
    record["messages"].append({"role": "assistant", "content": "What is it?"})
    assert build("logs", {"a.jsonl": lines([record])}).dialogs == [[QUESTION, "Yes.\nWhat is it?"]]


def test_language_is_decided_for_whole_dialogs(clean):
    translation = [
        "How would you say that you are looking for a cheap restaurant that is open?",
        GERMAN,
        "Thank you.",
    ]
    code = [
        "Fix:\n```\nfor elem in liste: summe = summe + elem.wert * faktor\n```",
        "```\nsumme = sum(werte)\n```",
    ]
    built = clean([translation, code, [GERMAN, "Ja, gerne.", "Danke."]], "repair")
    assert built.dialogs == [translation, code]
    assert built.counts.dropped == {"language": 3}


@pytest.mark.parametrize("profile", ["task", "forum"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("see ｈｔｔｐ：／／example．org for that", "url"),
        ("see http:&#xFF0F;&#xFF0F;example for that", "url"),
        ("one＜ｂｒ＞two", "markup"),
        ("one＆ｌｔ；br＆ｇｔ；two", "markup"),
        ("that is ｂｕｌｌｓｈｉｔ", "offensive"),
    ],
)
def test_filters_see_the_normalized_text(clean, profile, text, reason):
    assert clean([[QUESTION, "Yes.", text]], profile).counts.dropped == {reason: 1}
