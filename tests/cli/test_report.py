"""The page that --report writes, in a browser."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.cli.browser import ask
from tests.cli.helpers import AWKWARD_NAME, normalized_layer, save_model

QUICK = ["--runs", 3, "--threads", 1]


def test_every_part_shows_and_names_stay_text(strop, tmp_path):
    model = normalized_layer(tmp_path, AWKWARD_NAME).rename(tmp_path / "<i>&amp;.onnx")
    page = tmp_path / "report.html"
    flags = ["--no-optimize", "--layout", "channels-last", "--report", page]
    profile = strop.json("profile", model, *QUICK, *flags)
    seen = ask(
        page,
        """
        click(all(".finding button")[0]);
        return {
          title: texts("h1")[0],
          sections: texts("h2"),
          markup: all("b, i").length,
          advice: texts(".finding button"),
          rows: texts("#nodes tbody td:nth-child(2)"),
          dots: all("#roofline circle").length,
          blocks: all("#arena .block").length,
          conversions: all("#after .conversion").length,
          colours: all("#after .node:not(.port) rect").map((box) => box.getAttribute("fill")),
          chosen: [
            ...texts("#nodes .chosen td:nth-child(2), footer strong"),
            ...texts("#before .chosen title, #after .chosen title"),
          ],
        };
        """,
    )
    nodes = profile["nodes"]
    assert seen["title"] == model.name
    assert seen["sections"][0] == "Advice"
    assert seen["markup"] == 0
    assert seen["advice"] == [AWKWARD_NAME]
    assert seen["rows"] == [node["name"] for node in sorted(nodes, key=lambda node: -node["ms"])]
    assert seen["dots"] == 2
    assert seen["blocks"] >= len(nodes)
    assert seen["conversions"] == sum(node["op"] == "ConvertLayout" for node in nodes) > 0
    assert len(set(seen["colours"])) > 1
    assert seen["chosen"] == [AWKWARD_NAME] * 4


def test_two_thousand_nodes_sort_filter_and_draw(strop, tmp_path):
    # Every tenth reads the input again, over an arrow too long to lay out.
    nodes = [
        helper.make_node("Add", [f"v{i}", "v0"], [f"v{i + 1}"], f"n{i}")
        if i % 10 == 0
        else helper.make_node("Atan", [f"v{i}"], [f"v{i + 1}"], f"n{i}")
        for i in range(2000)
    ]
    model = save_model(tmp_path / "long.onnx", nodes, {"v0": [8]}, ["v2000"])
    page = tmp_path / "report.html"
    strop.succeeds("profile", model, *QUICK, "--report", page)
    seen = ask(
        page,
        """
        const names = () => texts("#nodes tbody tr:not([hidden]) td:nth-child(2)");
        const sortByName = () => click(all("#nodes th button")[1]);
        sortByName();
        const first = names().slice(0, 3);
        sortByName();
        const last = names()[0];
        click(all("#nodes tbody tr")[0]);
        const frame = all("#after .viewport")[0].getBoundingClientRect();
        const box = all("#after .chosen")[0].getBoundingClientRect();
        click(all("#after .node").find((group) => group.firstChild.textContent === "n1990"));
        all("#filter")[0].value = "n199";
        all("#filter")[0].dispatchEvent(new Event("input"));
        return {
          first,
          last,
          revealed: box.top >= frame.top && box.bottom <= frame.bottom && box.height > 20,
          links: all("#after .link").length,
          filtered: names().length,
          boxes: [all("#before .node").length, all("#after .node").length],
        };
        """,
    )
    assert seen == {
        "first": ["n0", "n1", "n2"],
        "last": "n1999",
        "revealed": True,
        "links": 3,
        "filtered": 11,
        "boxes": [2002, 2002],
    }


def test_convert_reports_the_graph_before_and_after(strop, tmp_path):
    model, page = normalized_layer(tmp_path), tmp_path / "report.html"
    plain, reported = tmp_path / "plain.strop", tmp_path / "reported.strop"
    strop.succeeds("convert", model, "-o", plain, "--weights", "f16")
    strop.succeeds("convert", model, "-o", reported, "--weights", "f16", "--report", page)
    assert reported.read_bytes() == plain.read_bytes()
    before, after = ask(
        page,
        """
        const names = (id) => texts(`${id} .node:not(.port, .conversion) title`);
        return [names("#before"), names("#after")];
        """,
    )
    assert (before, after) == (["conv", "norm"], ["conv"])


def test_a_report_survives_without_graphviz_and_without_a_run(strop, tmp_path):
    # Made-up inputs are zeros, which makes this index -9.
    nodes = [
        helper.make_node("Sub", ["x", "nine"], ["index"]),
        helper.make_node("Gather", ["nine", "index"], ["y"]),
    ]
    nine = numpy_helper.from_array(np.int64([9]), "nine")
    model = save_model(tmp_path / "m.onnx", nodes, {"x": [1]}, ["y"], [nine], TensorProto.INT64)
    page = tmp_path / "report.html"
    done = strop(
        "convert", model, "-o", tmp_path / "m.strop", "--report", page, env={"PATH": tmp_path}
    )
    assert done.returncode == 0
    assert "needs Graphviz" in done.stderr
    assert "has no times" in done.stderr
    rows, notice = ask(page, 'return [all("#nodes tbody tr").length, texts("#after p")[0]];')
    assert rows == 2
    assert "needs Graphviz" in notice
