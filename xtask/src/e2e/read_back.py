"""Reads the exported examples with python-docx and python-pptx, in the folder that is given."""

import os
import sys
from typing import Any

import docx
import pptx


def check_report(name: str, title: str, heading: str, cell: str) -> None:
    document: Any = docx.Document(name)
    styled: dict[str, list[str]] = {}
    for paragraph in document.paragraphs:
        styled.setdefault(paragraph.style.name, []).append(paragraph.text)
    assert styled["Title"] == [title] == [document.core_properties.title], styled
    assert styled["Heading 1"][-1] == heading, styled
    assert [entry.split("\t")[0] for entry in styled["Bibliography"]] == ["[1]", "[2]", "[3]"], styled
    assert "$21,000" in styled["Body Text"][0] and "[2]" in styled["Body Text"][0], styled
    (table,) = document.tables
    assert (len(table.rows), table.cell(1, 0).text, table.cell(1, 1).text) == (4, cell, "1,120")
    assert len(document.inline_shapes) == 1
    assert document.element.xpath("//m:oMathPara//m:nary"), "the formula is no equation"


def check_bounds(name: str) -> None:
    deck: Any = pptx.Presentation(name)
    for slide in deck.slides:
        for shape in slide.shapes:
            assert 0 <= shape.left <= shape.left + shape.width <= deck.slide_width, (name, shape.name)
            assert 0 <= shape.top <= shape.top + shape.height <= deck.slide_height, (name, shape.name)


def check_deck(name: str) -> None:
    deck: Any = pptx.Presentation(name)
    cover, points, section, chart, table, _, references = deck.slides
    assert [slide.slide_layout.name for slide in (cover, points, section)] == ["Cover", "Title and content", "Section"]
    assert cover.shapes.title.text == "Accelerator supply in the fourth quarter"
    assert [line.level for line in points.placeholders[1].text_frame.paragraphs] == [0, 0, 0, 1, 1]
    assert points.notes_slide.notes_text_frame.text.startswith("Stress that")
    assert [shape.image.content_type for shape in chart.shapes if hasattr(shape, "image")] == ["image/png"]
    assert [shape.table.cell(3, 0).text for shape in table.shapes if shape.has_table] == ["Edge & on-premises"]
    assert "https://example.com/tracker/2026-q4" in references.placeholders[1].text


os.chdir(sys.argv[1])
check_report("report.docx", "Accelerator supply in the fourth quarter", "References", "Cloud inference")
check_report("report.zh.docx", "第四季度AI加速芯片供应分析", "参考文献", "云端推理")
check_deck("slides.pptx")
check_bounds("slides.pptx")
check_bounds("report.zh.pptx")
